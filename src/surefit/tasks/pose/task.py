"""The pose task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from surefit.core.memory import memory_left
from surefit.core.problems import SurefitError, refuse
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.corpus import Ids
from surefit.data.pose import PoseCorpus, PoseReader, describe_mirror
from surefit.data.pose.conform import conform
from surefit.data.pose.instance import Instance, scaled
from surefit.media.image import shrunk
from surefit.metrics.breakdown import Breakdown
from surefit.models import Batch, LossSums
from surefit.models.footprint import Footprint, Pass, measure_kept
from surefit.models.pose.loading import PoseConfig, build_model, earlier_config, open_model, save_model
from surefit.models.pose.loss import loss_sums
from surefit.models.pose.network import PoseNetwork
from surefit.task import Calibration, Doubt, Objective, Scores, Split, TrainDefaults, TrainTask
from surefit.tasks.pose.augment import Augmenter, Scene, fitted
from surefit.tasks.pose.calibration import calibrate_scores
from surefit.tasks.pose.defaults import is_resnet, pose_defaults
from surefit.tasks.pose.doubts import pose_doubt
from surefit.tasks.pose.finder import Finder, as_input, labels_as_instances, usual_min_score
from surefit.tasks.pose.framing import choose_framing, describe_framing, too_small, with_zoom
from surefit.tasks.pose.label_stats import choose_strengths, learn_body, lone_classes
from surefit.tasks.pose.pictures import close_up, write_sheet
from surefit.tasks.pose.scenes import Scenes
from surefit.tasks.pose.scoring import pose_breakdown, pose_scores
from surefit.tasks.pose.settings import PoseSettings
from surefit.tasks.pose.sigmas import sigmas_for
from surefit.tasks.pose.targets import Example, collate, counts_of, example_of

_MIN_SCORE_SCORED = 0.001
_ILLUSTRATED = 8
_BACKBONE_RATE = 0.3


class PoseTask(TrainTask[PoseSettings, PoseCorpus, Example]):
    unit = "images"
    syncs_batch_norm = True
    model: PoseNetwork

    def __init__(self, settings: PoseSettings, reporter: Reporter) -> None:
        super().__init__(settings, reporter)
        self.metrics = dict.fromkeys(("ap", "ap50", "pck", "box_ap", "box_ap50"), "max")
        self.metrics |= dict.fromkeys(("error", "median_error"), "min")
        self._reader = PoseReader(settings.data.encoding, settings.data.unlabelled == "background", reporter)
        self._keypoints: int | None = None
        self._training: tuple[PoseCorpus, Ids] | None = None
        self._unlabelled_is_absent: bool | None = None
        """None outside training, where the data's format decides."""
        self._has_drawn_training = False
        self._last_scored: list[tuple[int, list[Instance]]] = []
        """Each image with what was found in it, the worst first."""

    def read(self, source: Path, split: Split) -> PoseCorpus:
        corpus = self._reader.read(source, split, self._keypoints)
        self._keypoints = self._keypoints or len(corpus.skeleton.keypoints)
        return corpus

    def own_validation(self, source: Path) -> PoseCorpus | None:
        return self._reader.own_validation(source, self._keypoints)

    def build(self, train: PoseCorpus) -> None:
        skeleton, data, options = train.skeleton, self.settings.data, self.settings.model
        name, began = options.name or "", self.choices.record
        side, crops = choose_framing(train, data, earlier_config(name, self.reporter), self.choices)
        wanted = PoseConfig(skeleton, side, crops=crops, lone=lone_classes(train))
        sized = not began or "data.zoom" in began.chosen  # Both came with the same version.
        self._adopt(*build_model(name, wanted, options.dropout_scale, sized, self.reporter))

        strengths = choose_strengths(train, self.config, self.choices)
        self._augment = Augmenter(data, strengths, side, skeleton.mirror)
        usual = "absent" if train.unlabelled_is_absent else "unknown"
        taken = self.choices.added("data.unlabelled_points", usual, "usual in this format", before="absent")
        self._unlabelled_is_absent = taken == "absent"
        self.choices.explain("decode.animals", int(self.config.lone == (0,)), "as in the training frames")
        self.choices.explain("decode.write", "all", "whatever can be written here")
        if self.config.lone == (0,):  # AP soon reaches 1 on a large animal that cannot be missed.
            self.metrics = {"error": "min", **self.metrics}
        _, sigmas = sigmas_for(skeleton, data)
        self.choices.explain("data.sigmas", sigmas, "by the keypoints")
        reason = f"for predict; scoring uses {_MIN_SCORE_SCORED}"
        self.choices.explain("decode.min_score", usual_min_score(self.config), reason)
        self.reporter.note(
            f"The model finds {counted(len(skeleton.classes), 'class', 'classes')} and "
            f"{counted(len(skeleton.keypoints), 'keypoint')}, {describe_framing(self.config)}. "
            f"Keypoint AP uses {sigmas}."
        )
        if lone := [skeleton.classes[number] for number in self.config.lone]:
            self.reporter.note(f"It gives one {' and one '.join(lone)} a frame, as the labels do.")
        if data.augment and data.flip != 0 and (strengths.flip or data.flip_vertical or not skeleton.mirror):
            self.reporter.note(describe_mirror(skeleton.keypoints, skeleton.mirror))
        if problem := too_small(train, self.config):
            self.reporter.problem(problem)

    def load_model(self, folder: Path) -> None:
        config, network = open_model(folder, self.settings.data.image_size)
        self._adopt(with_zoom(config, self.settings.data.zoom), network)

    def _adopt(self, config: PoseConfig, network: PoseNetwork) -> None:
        data = self.settings.data
        self.config, self.model, self._keypoints = config, network, len(config.skeleton.keypoints)
        room = memory_left() / 20 if data.cache_gb is None else data.cache_gb * 1e9
        self.choices.explain("data.cache_gb", round(room / 1e9, 1), "a twentieth of the free memory")
        self._scenes = Scenes(config, room)

    def prepare(self, corpus: PoseCorpus) -> None:
        conform(corpus, self.config.skeleton)
        for guess in corpus.guesses:
            self.reporter.problem(guess)
        sigmas_for(corpus.skeleton, self.settings.data)
        if not corpus.faults and not any(objects.labelled.any() for objects in corpus.objects):
            cause = "none of its images has a labelled keypoint"
            raise refuse("labels-not-found", corpus.name, cause, "Check that these are the right labels.")

    def unused_keys(self) -> dict[str, str]:
        unused = {"data.langs": "pose has no languages"} | self.settings.decode.unused_keys()
        rates = (self.config.backbone or {}).get("config", {}).items()
        if not any(rate for name, rate in rates if "dropout" in name or "layerdrop" in name):
            unused["model.dropout_scale"] = "this model has no dropout"
        if not self.config.skeleton.mirror:
            unused["data.flip*"] = "no left-right pairs are known"
        if not self.settings.data.augment:
            names = ("rotate", "scale", "translate", "flip*", "mosaic", "hue", "saturation", "brightness")
            unused |= {f"data.{name}": "data.augment is false" for name in names}
        return unused

    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        return pose_defaults(self.settings, self.config, self.model, examples)

    def will_train_on(self, corpus: PoseCorpus, ids: Ids) -> None:
        # The corpus may also hold validation images, which must stay out of the mosaics.
        self._training = corpus, ids
        if self.config.lone == (0,) and not self.config.skeleton.classes[1:]:
            mirror = self.config.skeleton.mirror if self._augment.chosen.flip else ()
            self.config = replace(self.config, body=learn_body(corpus, ids, mirror))

    def load_example(
        self, corpus: PoseCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        augmented = training and self.settings.data.augment
        scene = (self._scenes.with_blobs if augmented else self._scenes.get)(corpus, example)

        def another() -> Scene:
            partner = int(rng.choice(self._training[1])) if self._training else example
            try:
                return scene if partner in corpus.faults else self._scenes.get(corpus, partner)
            except SurefitError:  # It is reported when its own turn comes.
                return scene

        shown = self._augment(scene, another, rng) if augmented else fitted(scene, self.config.image_size)
        is_absent = self._unlabelled_is_absent
        is_absent = corpus.unlabelled_is_absent if is_absent is None else is_absent
        loaded = example_of(shown, corpus.image_sizes[example], is_absent, rng)
        return replace(loaded, frame=scene) if scene.overview and not training else loaded

    def counts(self, example: Example) -> dict[str, float]:
        return counts_of(example)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return collate(examples)

    def loss(self, batch: Batch) -> LossSums:
        return loss_sums(self.model.head, self.model(as_input(batch["pixels"])), batch)

    def objectives(self) -> list[Objective]:
        [whole] = super().objectives()
        return [
            replace(whole, part_scales={"backbone.": _BACKBONE_RATE}) if is_resnet(self.config) else whole
        ]

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        maps, sizes = self.model(as_input(batch["pixels"])), batch["full_sizes"]
        finder = self._finder(self.model, self.config, _MIN_SCORE_SCORED)
        if batch["frames"]:
            found = finder(list(zip(batch["frames"], sizes, strict=True)))
        else:
            found = finder.in_maps(maps, [(shrunk(size, self.config.image_size), size) for size in sizes])
        return loss_sums(self.model.head, maps, batch), found

    def _finder(self, network: PoseNetwork, config: PoseConfig, least: float) -> Finder:
        return Finder(network, config, self.settings.decode, least, 1 if self.device.type == "cpu" else 4)

    def score(self, corpus: PoseCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        sigmas, _ = sigmas_for(corpus.skeleton, self.settings.data)
        scores, self._last_scored = pose_scores(corpus, ids, outputs, sigmas)
        return scores

    def breakdown(self, corpus: PoseCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        shown, picture = list(map(self._shown, outputs)), partial(self._picture, corpus, with_truth=True)
        return pose_breakdown(corpus, ids, outputs, shown, picture, error_first=self.config.lone == (0,))

    def doubts(self, corpus: PoseCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        return [
            pose_doubt(corpus.objects[id], found, corpus.skeleton)
            for id, found in zip(ids, outputs, strict=True)
        ]

    def _shown(self, found: list[Instance]) -> list[Instance]:
        """Of those that were scored, the ones that `predict` would give."""
        asked = self.settings.decode.min_score
        least = 0 if self.config.lone == (0,) else usual_min_score(self.config) if asked is None else asked
        return [each for each in found if each["score"] >= least]

    def _picture(
        self, corpus: PoseCorpus, example: int, found: list[Instance], with_truth: bool
    ) -> Image.Image:
        scene = self._scenes.get(corpus, example)
        instances = [scaled(each, scene.pixels.shape[1] / corpus.image_sizes[example][0]) for each in found]
        return close_up(
            scene, instances, self.config.skeleton, with_truth, corpus.images[example].name * with_truth
        )

    def calibration_source(self) -> str:
        return "validation keypoints"

    def calibrate(self, model: Path, corpus: PoseCorpus, ids: Ids) -> Calibration:
        config, network = open_model(model, None)
        finder = self._finder(network.to(self.device).eval(), config, usual_min_score(self.config))
        return calibrate_scores(finder, config, self._scenes, corpus, ids, self.reporter)

    def describe(self, corpus: PoseCorpus, example: int) -> str:
        objects, (width, height) = corpus.objects[example], corpus.image_sizes[example]
        points = counted(int(objects.labelled.sum()), "labelled keypoint")
        name = corpus.images[example].name
        return f"{name}: {width} by {height}, {counted(len(objects), 'object')}, {points}"

    def write_samples(self, corpus: PoseCorpus, ids: Sequence[int], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        found = {id: self._shown(own) for id, own in self._last_scored}
        tiles = [self._picture(corpus, id, found.get(id, []), with_truth=False) for id in _spread(ids)]
        write_sheet(folder / "validation-predictions.png", tiles)
        if self._has_drawn_training:  # So not before training.
            worst = list(found)[: _ILLUSTRATED // 2]
            write_sheet(
                folder / "worst-frames.png", [self._picture(corpus, id, found[id], True) for id in worst]
            )
        elif self._training:
            self._has_drawn_training = True
            train, rng, skeleton = self._training[0], np.random.default_rng(0), self.config.skeleton
            readable = [id for id in self._training[1].tolist() if id not in train.faults]
            batch = [self.load_example(train, id, rng, training=True).scene for id in _spread(readable)]
            scenes = [self._scenes.get(corpus, id) for id in _spread(ids)]
            for name, shown in (("validation-labels", scenes), ("training-batch", batch)):
                tiles = [
                    close_up(s, labels_as_instances(s.objects[~s.objects.crowds], skeleton), skeleton)
                    for s in shown
                ]
                write_sheet(folder / f"{name}.png", tiles)

    def enable_gradient_checkpointing(self) -> None:
        self.model.recompute = True

    def footprint(self, network: torch.nn.Module) -> Footprint:
        side = self.config.image_size
        kept = measure_kept(network, lambda: network(torch.zeros(1, 3, side, side)))
        backbone = measure_kept(network, lambda: self.model.backbone(torch.zeros(1, 3, side, side)))

        def training(run: Pass) -> float:
            network_bytes = max(backbone, kept - backbone) if run.recompute else kept
            return run.examples * (network_bytes * run.value_bytes / 4 + side**2 * 24)

        return Footprint(training, lambda run: run.examples * kept / 4, can_recompute=True)

    def save(self, folder: Path) -> None:
        save_model(folder, self.config, self.model)


def _spread(ids: Sequence[int]) -> Sequence[int]:
    return ids[:: max(len(ids) // _ILLUSTRATED, 1)][:_ILLUSTRATED]
