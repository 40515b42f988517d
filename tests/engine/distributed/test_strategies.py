"""DDP and FSDP keep the promises that the plain all-reduce keeps."""

import psutil
import pytest
from safetensors.torch import load_file

from surefit.engine.setup.examples import choose_examples
from tests.launch.support import posix_only, problems, train, training
from tests.models.ctc.stand_ins import publish
from tests.pair import joined_ranks, of_kind
from tests.support import Here, events, final_bits, losses, summary, write_speech
from tests.toy.data import provoke

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("strategies")]
both = pytest.mark.parametrize("parallel", ["ddp", "fsdp"])


@pytest.fixture
def steady(toy):
    """Each epoch ends on one example, so one rank has none. Elsewhere they make unequal numbers of passes."""
    kept = {"train.ema": 0.5, "train.average": 2, "eval.every": 5, "model.freeze": ["first"]}
    return {**toy, **kept, "train.steps": 20, "model.dropout_scale": 0, "batch.micro": 12}


def alone(settings, task="toy"):
    return Here(task, {**settings, "run.out": settings["run.out"].with_name("alone")}).train()


@both
def test_twenty_updates_give_the_losses_and_the_model_of_one_process(pair, steady, parallel):
    one, two = alone(steady), pair.train("toy", {**steady, "hardware.parallel": parallel})
    assert 1 in [step["examples"] for step in one.events("step")]
    assert losses(of_kind(two, "step")) == pytest.approx(losses(one.events("step")), abs=1e-5)
    ours, theirs = (
        load_file(run / "model" / "model.safetensors") for run in (steady["run.out"], one.run.path)
    )
    assert all(ours[name].allclose(theirs[name], atol=1e-5) for name in theirs)


def test_a_run_goes_on_under_any_other_strategy(pair, steady):
    steps = []
    for parallel, stop in (("fsdp", 4), ("ddp", 8), (None, 12), ("fsdp", 16), ("allreduce", None)):
        if parallel:
            steps += of_kind(pair.train("toy", {**steady, "hardware.parallel": parallel}, stop), "step")
        else:
            steps += Here("toy", steady).train(stop).events("step")
    assert [step["step"] for step in steps] == list(range(1, 21))
    assert losses(steps) == pytest.approx(losses(alone(steady).events("step")), abs=1e-5)


@both
def test_with_dropout_and_layer_drop_a_resume_ends_on_the_same_bits(pair, steady, tmp_path, parallel):
    settings = {**steady, "model.dropout_scale": 1, "toy.layer_drop": 0.5, "hardware.parallel": parallel}
    pair.train("toy", {**settings, "run.out": tmp_path / "whole"})
    pair.train("toy", settings, 7)
    pair.train("toy", settings)
    assert final_bits(settings["run.out"]) == final_bits(tmp_path / "whole")


@pytest.mark.parametrize(
    ("task", "parallel", "fault"),
    [("toy", "ddp", "hungry"), ("gan", "ddp", "hungry"), ("toy", "ddp", "nan"), ("toy", "fsdp", "nan")],
)
def test_ranks_retry_and_skip_together(pair, steady, task, parallel, fault):
    provoke(steady, fault, row=1 if fault == "hungry" else 9)
    steady |= {"batch.examples": 6, "batch.micro": 64, "model.freeze": []}
    two = pair.train(task, {**steady, "hardware.parallel": parallel})
    assert {"hungry": "host-oom", "nan": "loss-not-finite"}[fault] in {
        each["id"] for each in of_kind(two, "problem")
    }
    assert losses(of_kind(two, "step")) == pytest.approx(losses(alone(steady, task).events("step")), abs=1e-5)


@pytest.mark.parametrize("family", ["wavlm", "w2v-bert-adapter"])
def test_fsdp_takes_models_whose_ranks_could_drift_apart(pair, tmp_path, family):
    """One draws dropout by the size of the batch, and the other drops layers clip by clip."""
    publish(tmp_path / "base", family)
    settings = {
        "model.name": tmp_path / "base",
        "data.train": write_speech(tmp_path, "train", 9),
        "train.steps": 4,
    }
    settings |= {"model.dropout_scale": 4, "model.gradient_checkpointing": True, "hardware.parallel": "fsdp"}
    found = pair.train("asr", {**settings, "batch.examples": 3, "run.out": tmp_path / "run"})
    assert list(losses(of_kind(found, "step"))) == [1, 2, 3, 4]


@posix_only
def test_a_kill_in_a_sharded_save_and_then_a_frozen_rank_lose_nothing(pair, toy, tmp_path):
    settings = {
        **toy,
        "train.steps": 40,
        "checkpoint.every": 1,
        "toy.ballast": 2_000_000,
        "hardware.parallel": "fsdp",
    }
    run, command = (
        toy["run.out"],
        train({**settings, "launch.stall_timeout": "3s", "toy.pause": 0.01}, "--procs", 2),
    )
    workers = training(command, run)
    command.until(lambda: list(run.glob("checkpoints/.step-*/model.safetensors")))
    psutil.Process(workers[1]).kill()
    psutil.Process(training(command, run, starts=2)[1]).suspend()
    command.finish()
    named = [(each["id"], each["where"]) for each in events(run, "problem") if each["id"] != "worker-slow"]
    assert named == [("worker-died", "rank 1"), ("worker-stuck", "rank 1")] and summary(run)["steps"] == 40
    pair.train("toy", {**settings, "checkpoint.every": 40, "run.out": tmp_path / "whole"})
    assert final_bits(run) == final_bits(tmp_path / "whole")


@both
def test_a_rank_that_hangs_inside_its_pass_is_the_one_named(toy, parallel):
    provoke(toy, "asleep")
    settings = {
        **toy,
        "batch.examples": 2,
        "train.epochs": 1,
        "hardware.parallel": parallel,
        "launch.restarts": 0,
    }
    plan = Here("toy", {**settings, "run.out": toy["run.out"].with_name("plan")}).context.batches
    [late] = [rank for step in range(1, 14) for rank in (0, 1) if 0 in plan.batch(step).share(rank, 2).ids]
    train({**settings, "launch.stall_timeout": "2s"}, "--procs", 2).finish(1)
    assert (
        [each["where"] for each in problems(toy["run.out"], "worker-stuck")] == [f"rank {late}"] == ["rank 1"]
    )


def sizes_chosen(rank, settings):
    """As if a teacher had written longer translations on the second machine."""
    context = Here("toy", {**settings, "run.out": f"{settings['run.out']}-{rank}"}).context
    corpus = context.train.corpus
    corpus.sizes = corpus.sizes + rank
    return choose_examples(context.task, [corpus], None, joined_ranks())[0].sizes.tolist()


def test_ranks_plan_with_the_same_sizes(pair, toy):
    first, second = pair.call(f"{__name__}:sizes_chosen", toy)
    assert first == second != []
