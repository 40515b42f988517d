"""`eval`, and the scoring that `audit` and `compare` share with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefit.api.loading import begin_loading, keys_read, report_unused
from surefit.api.rows import Data, as_path
from surefit.api.settings import Keys, Source, overrides
from surefit.core.outputs import OutputFolder, check_writable
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.core.run_folder import RunFolder
from surefit.decoding import truncation
from surefit.predictor import batch_scale_on
from surefit.registry import create_task
from surefit.reporting.console import Console
from surefit.task import Split, Task

if TYPE_CHECKING:
    from surefit.data.corpus import Corpus
    from surefit.engine.validator import Evaluation
    from surefit.metrics.breakdown import Breakdown

EXAMPLES, GROUPS = "examples.tsv", "groups.tsv"


@dataclass(frozen=True)
class Scored:
    task: Task
    corpus: "Corpus"
    evaluation: "Evaluation"
    run: RunFolder

    @cached_property
    def ids(self) -> list[int]:
        return sorted(self.evaluation.outputs)

    @property
    def outputs(self) -> list[Any]:
        return [self.evaluation.outputs[id] for id in self.ids]

    @cached_property
    def breakdown(self) -> "Breakdown":
        return self.task.breakdown(self.corpus, self.ids, self.outputs)


def evaluate(
    model: Source, data: Data, *, out: Source | None = None, settings: Keys = None, **flags: Any
) -> dict[str, Any]:
    """Score a run folder, a model folder or a hub model. Returns `count` and the task's scores.

    `out` gets a table with a row for each example, and one with the scores of each speaker or other group.
    """
    with Console() as console:
        console.greet("eval")
        return score_model(model, data, overrides(flags, settings), console.reporter(), out)[0]


def score_model(
    name: Source, data: Data, given: Layer, reporter: Reporter, out: Source | None = None
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """The scores, and a few outputs beside the truth."""
    if out is not None:
        check_writable(Path(out).expanduser())
    scored = run_model(name, data, given, reporter)
    corpus, evaluation = scored.corpus, scored.evaluation
    scores, count = evaluation.scores, len(evaluation.outputs)
    skipped = len(corpus.faults) + len(evaluation.lost)
    result = {"count": count, **scores.metrics, **scores.details, "skipped": skipped}
    if cut := evaluation.truncated:
        result["truncated"] = len(cut)
        many = f"{len(cut):,} of the {count:,} outputs, this one first, were"
        reporter.problem(truncation(corpus.where(cut[0]), many))
    if out is not None:
        result |= _write_tables(scored.breakdown, OutputFolder(Path(out).expanduser(), reporter.problem))
    return result, scores.samples


def run_model(name: Source, data: Data, given: Layer, reporter: Reporter, split: Split = "test") -> Scored:
    """`split` chooses within a corpus folder."""
    folder, settings, hardware = begin_loading(name, given, "eval", reporter)
    from surefit.data.splits import Subset
    from surefit.engine.distributed.ranks import Ranks
    from surefit.engine.setup.checks import check_bad_share, report_bad_rows
    from surefit.engine.validator import Evaluator

    task = create_task(settings, reporter).for_eval()
    task.load_model(folder)
    task.model.to(hardware.device)
    hardware = hardware.suited_to(task.model, settings.hardware.precision)
    unused = {"data.limit": "eval.limit is given too"} if settings.eval.limit else {}
    corpus = task.read(Path(as_path(data)).expanduser().absolute(), split)
    task.prepare(corpus)
    report_unused(keys_read(settings, "eval"), unused | task.unused_keys(), reporter)
    report_bad_rows([corpus], reporter)
    check_bad_share([corpus], settings.data.max_skipped, reporter, None)
    subset = Subset.of(corpus).sample(settings.eval.limit or settings.data.limit, settings.run.seed)
    batch = settings.batch
    usual = batch_scale_on(hardware.device) * task.micro_batch(len(subset), subset.total_size)
    budget = batch.micro or batch.seconds or batch.tokens or usual
    evaluation = Evaluator(task, subset, hardware, Ranks(reporter), batch.examples).run(budget)
    assert evaluation
    for problem in evaluation.lost:
        reporter.problem(problem)
    return Scored(task, corpus, evaluation, RunFolder.of_model(folder))


def _write_tables(breakdown: "Breakdown", folder: OutputFolder) -> dict[str, Any]:
    groups, names = breakdown.by_group(), list(breakdown.tallies)
    kinds = [kind for kind in groups if kind not in breakdown.parts]
    examples: Iterator[list[Any]] = (
        [
            row.where,
            row.input,
            row.label,
            row.output,
            *(row.groups.get(kind, "") for kind in kinds),
            *breakdown.scores([number]).values(),
        ]
        for number, row in enumerate(breakdown.rows)
    )
    files = [folder.write_table(EXAMPLES, ["where", "input", "label", "output", *kinds, *names], examples)]
    if groups:
        columns = ["count", *names]
        rows = (
            [kind, name, *(own.get(each, "") for each in columns)]
            for kind in groups
            for name, own in groups[kind].items()
        )
        files.append(folder.write_table(GROUPS, ["by", "name", *columns], rows))
    return {"by": groups, "files": list(map(str, files))}
