"""What every task must do, whatever its model."""

import shutil
from types import SimpleNamespace

import pytest
import torch
import yaml

import surefit
from surefit.core.resolve import flatten
from surefit.data.plan import GlobalBatch
from surefit.engine.context import add_up
from surefit.engine.dataloader import BatchSpec, DataLoader
from surefit.task import Truncated
from tests.contract.case import NAMES, load_case
from tests.pair import of_kind
from tests.support import Here, final_bits, losses, read_table
from tests.tasks.tts.vits_stand_ins import brief_pitch_search

LENGTH = {"train.steps": 6, "batch.examples": 4, "eval.every": 3, "hardware.device": "cpu"}


@pytest.fixture(scope="module", autouse=True)
def brief_search():
    with brief_pitch_search():
        yield


@pytest.fixture(scope="module", params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in NAMES])
def job(request, tmp_path_factory, toy_task):
    case = load_case(request.param)
    folder = tmp_path_factory.mktemp(request.param)
    settings = {**LENGTH, **case.prepare(folder)}
    steady = {**settings, "model.dropout_scale": 0}
    trained = Here(case.task, {**steady, "run.out": folder / "run"}).train()
    return SimpleNamespace(
        name=request.param, case=case, folder=folder, settings=settings, steady=steady, trained=trained
    )


def test_a_resumed_run_ends_on_the_same_bits(job, tmp_path):
    whole, broken = ({**job.settings, "run.out": tmp_path / name} for name in ("whole", "broken"))
    Here(job.case.task, whole).train()
    assert Here(job.case.task, broken).train(stop_after=2).status == "stopped"
    resumed = Here(job.case.task, broken).train()
    assert [event["step"] for event in resumed.events("step")] == [3, 4, 5, 6]
    assert final_bits(tmp_path / "broken") == final_bits(tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.parametrize("parallel", ["allreduce", "ddp", "fsdp"])
def test_two_processes_give_what_one_gives(job, pair, tmp_path, parallel):
    settings = {**job.steady, "hardware.parallel": parallel, "run.out": tmp_path}
    if parallel == "fsdp" and len(job.trained.context.objectives) > 1:
        with pytest.raises(AssertionError, match="fsdp takes one objective"):
            pair.train(job.case.task, settings)
        return
    found = pair.train(job.case.task, settings)
    one, two = job.trained.events("step"), of_kind(found, "step")
    assert [step["examples"] for step in two] == [step["examples"] for step in one]
    if not job.case.has_batch_norm:
        assert losses(two) == pytest.approx(losses(one), rel=1e-4, abs=1e-4)
        assert [step["grad_norm"] for step in two] == pytest.approx(
            [step["grad_norm"] for step in one], rel=1e-3
        )
        for alone, together in zip(job.trained.events("eval"), of_kind(found, "eval"), strict=True):
            assert together["count"] == alone["count"]
            assert together["metrics"] == pytest.approx(alone["metrics"], rel=1e-3, abs=1e-4)
    best = [event for event in of_kind(found, "eval") if event["best"]][-1]
    scores = surefit.evaluate(tmp_path, job.settings["data.valid"], device="cpu")
    assert scores["loss"] == pytest.approx(best["metrics"]["loss"], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("card", "precision"), [("A100", "bf16"), ("T4", "fp16")])
def test_on_a_simulated_gpu(job, gpu, tmp_path, card, precision):
    jobs, case = "tests.simulated_cuda.jobs", job.case
    if (job.name, card) in (("tts_vits", "A100"), ("tts_vits_adapted", "T4")):
        pytest.skip("VITS is slow here, and its other case has this card")
    # With fp16, the activations are recomputed too.
    settings = {**job.steady, "run.out": tmp_path / "run", "model.gradient_checkpointing": card == "T4"}
    settings |= {"decode.max_tokens": 5} if "decode.max_tokens" in flatten(job.trained.settings) else {}
    gpu.call(f"{jobs}:play", card)
    gpu.call("tests.tasks.tts.vits_stand_ins:shorten_pitch_search")
    first = gpu.call(f"{jobs}:train", case.task, settings, 2)
    second = gpu.call(f"{jobs}:train", case.task, settings)
    [plan], steps = of_kind(second["events"], "plan"), of_kind(first["events"] + second["events"], "step")
    assert (plan["device"], plan["precision"], plan["resume_step"]) == ("cuda", precision, 2)
    if job.name == "tts_vits_adapted":
        assert sum("pitch is moved" in note["text"] for note in of_kind(first["events"], "note")) == 2
    on_a_cpu = losses(job.trained.events("step"))
    assert list(losses(steps)) == list(on_a_cpu) and steps[0]["loss"] == pytest.approx(on_a_cpu[1], rel=0.03)

    update = first["last update"]
    assert update["reads"] <= case.reads + (precision == "fp16") and "blocking uploads" not in update, update
    assert update.get("pins on the main thread", 0) <= 3, "only lengths and labels made inside a pass"

    best = [event for event in of_kind(second["events"], "eval") if event["best"]][-1]
    scores = gpu.call(f"{jobs}:evaluate", tmp_path / "run", job.settings["data.valid"])
    assert scores["loss"] == pytest.approx(best["metrics"]["loss"], rel=0.03)
    given = case.inputs(job.folder)
    results, together = gpu.call(
        f"{jobs}:predict", tmp_path / "run", given.get("inputs", []), given.get("text", []), tmp_path / "out"
    )
    assert len(results) > 1 and all(case.output in result for result in results)
    assert together > 1 or case.task in ("tts", "gan")


def test_an_example_does_not_depend_on_its_batch_mates(job):
    run = job.trained.context
    batch = GlobalBatch(0, run.valid.ids, run.valid.sizes)
    items = DataLoader(run.task, run.valid.corpus, run.hardware).batch(BatchSpec(batch, 0, None)).examples
    run.task.model.eval()
    with torch.no_grad():
        sums, outputs = run.task.evaluate(run.loader.collate(items))
        alone = [run.task.evaluate(run.loader.collate([item])) for item in items]
    assert len(set(run.valid.sizes)) > 1 or job.case.has_batch_norm, (
        "the case needs examples of different sizes"
    )
    separately = add_up({name: float(value) for name, value in terms.items()} for terms, _ in alone)
    assert {name: float(value) for name, value in sums.items()} == pytest.approx(separately, rel=1e-4)
    ids = run.valid.ids.tolist()
    expected = run.task.score(
        run.valid.corpus, ids, [Truncated.unwrap(output) for _, [output] in alone]
    ).metrics
    outputs = list(map(Truncated.unwrap, outputs))
    assert run.task.score(run.valid.corpus, ids, outputs).metrics == pytest.approx(expected, rel=1e-3)


def test_the_saved_model_scores_as_it_did_in_training(job):
    best = [event for event in job.trained.events("eval") if event["best"]][-1]
    scores = surefit.evaluate(job.folder / "run", job.settings["data.valid"], device="cpu")
    assert scores["count"] == best["count"]
    assert {name: scores[name] for name in best["metrics"]} == pytest.approx(best["metrics"], rel=1e-3)


@pytest.mark.slow
def test_each_example_is_scored_audited_and_compared(job, tmp_path):
    run, data = job.folder / "run", job.settings["data.valid"]
    if job.name.endswith(("_lora", "_adapted", "st_whisper", "gan")):
        pytest.skip("it has another case's breakdown, or none")
    scores = surefit.evaluate(run, data, out=tmp_path, device="cpu")
    rows = read_table(tmp_path / "examples.tsv")
    assert len(rows) == scores["count"] and list(rows[0])[:4] == ["where", "input", "label", "output"]

    # Of a data.yaml, `audit` takes the training split.
    data = job.folder / "images/val" if job.name == "pose" else data
    found = surefit.audit(run, data, out=tmp_path, device="cpu")
    assert sorted(each["where"] for each in found) == sorted(row["where"] for row in rows)
    assert [each["score"] for each in found] == sorted((each["score"] for each in found), reverse=True)
    assert all(each["reason"] for each in found) and (tmp_path / "audit.html").exists()

    compared = surefit.compare(run, run / "model", data=data, device="cpu")
    assert compared["models"][0]["score"] == pytest.approx(scores[compared["metric"]], rel=1e-3, abs=1e-3)
    assert compared["pairs"][0]["difference"] == 0 and "cannot tell" in compared["verdict"]


def test_the_model_card_names_no_path(job):
    card = (job.folder / "run/model/README.md").read_text(encoding="utf-8")
    assert job.case.task in yaml.safe_load(card.split("---")[1])["tags"]
    assert job.folder.parent.name not in card and "surefit predict MODEL" in card


def test_the_model_folder_predicts_alone(job, tmp_path):
    shutil.copytree(job.folder / "run" / "model", tmp_path / "moved")
    given = job.case.inputs(job.folder)
    inputs, texts = given.get("inputs", []), given.get("text", [])
    results = surefit.load(tmp_path / "moved", device="cpu").predict(inputs, text=texts, out=tmp_path / "out")
    assert [result["input"] for result in results] == [*map(str, inputs), *texts]
    assert all(job.case.output in result for result in results)


def test_nothing_stored_is_a_pickle(job):
    files = [path for path in (job.folder / "run").rglob("*") if path.is_file()]
    assert any(path.name == "model.safetensors" for path in files)
    for path in files:
        if path.suffix != ".safetensors":
            assert not path.read_bytes().startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x04", b"\x80\x05")), (
                path
            )


@pytest.mark.slow
def test_the_decoding_changes_without_reading_the_weights_again(job, tmp_path):
    shutil.copytree(job.folder / "run" / "model", tmp_path / "model")
    given = job.case.inputs(job.folder)
    change = {"pose": {"decode.max_objects": 1}, "tts": {"decode.speed": 2}}.get(
        job.case.task, {"decode.nbest": 2}
    )

    def predicted(model, out, **settings):
        results = model.predict(
            given.get("inputs", []), text=given.get("text", []), out=tmp_path / out, **settings
        )
        return [{key: each[key] for key in each.keys() - {"audio", "picture"}} for each in results]

    change = {} if job.case.task == "gan" else change  # It has no decoding.
    expected = predicted(surefit.load(tmp_path / "model", device="cpu", settings=change), "opened")
    model = surefit.load(tmp_path / "model", device="cpu")
    (tmp_path / "model" / "model.safetensors").unlink()
    assert predicted(model, "changed", settings=change) == expected


def test_one_module_holds_the_model_and_sees_each_whole_pass(job, tmp_path):
    run = Here(job.case.task, {**job.settings, "train.steps": 1, "batch.micro": 0.001, "run.out": tmp_path})
    objectives, passes = run.context.objectives, []
    for objective in objectives:
        objective.module.register_forward_hook(lambda module, batch, sums: passes.append(sums))
        assert set(objective.module.parameters()) == set(run.context.task.model.parameters())
    [step] = run.train().events("step")
    assert len(passes) == step["examples"] * len(objectives)
    assert {term for sums in passes for term in sums} >= step["terms"].keys()


@pytest.mark.parametrize("fault", ["not finite", "out of memory"])
@pytest.mark.slow
def test_a_fault_in_the_last_objective_leaves_no_trace_in_any(job, tmp_path, fault):
    """The update is skipped whole, or repeated whole in smaller passes."""
    weights, passes = [], []

    def watch(event):
        if event["event"] == "step" or event.get("id") == "loss-not-finite":
            weights.append([weight.clone() for weight in run.context.task.model.parameters()])

    def fail_once(module, batch, sums):
        if len(run.events("step")) == 1 and not passes:
            passes.append(fault)
            if fault == "out of memory":
                torch.empty(2**60, dtype=torch.uint8)
            return {name: value * torch.nan for name, value in sums.items()}

    run = Here(job.case.task, {**job.steady, "batch.micro": 1e6, "run.out": tmp_path}, watch)
    run.context.objectives[-1].module.register_forward_hook(fail_once)
    found = losses(run.train(stop_after=3).events("step"))
    if fault == "not finite":
        assert list(found) == [1, 3]
        assert all(map(torch.equal, *weights[:2]))
    else:
        assert run.problems(run.context.hardware.oom_id)
        assert list(found) == [1, 2, 3]
        usual = {step: losses(job.trained.events("step"))[step] for step in found}
        assert job.case.has_batch_norm or found == pytest.approx(usual, rel=1e-4, abs=1e-4)
