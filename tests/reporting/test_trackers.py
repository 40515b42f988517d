"""With the real clients, on local files."""

import pytest

from tests.launch.support import train
from tests.support import events, losses, summary

pytestmark = pytest.mark.slow


def test_both_trackers_get_the_losses(toy, tmp_path):
    mlflow = pytest.importorskip("mlflow")
    pytest.importorskip("wandb")
    store, run = (tmp_path / "mlruns").as_uri(), toy["run.out"]
    env = {"MLFLOW_TRACKING_URI": store, "MLFLOW_ALLOW_FILE_STORE": "true", "WANDB_MODE": "offline"}
    command = train({**toy, "train.steps": 5, "report.to": "mlflow,wandb"}, env=env).finish()
    assert "tracker-failed" not in command.err
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        client = mlflow.MlflowClient(store)
        [found] = client.search_runs([client.get_experiment_by_name("surefit").experiment_id])
        logged = {
            each.step: each.value for each in client.get_metric_history(found.info.run_id, "train/loss")
        }
    assert logged == pytest.approx(losses(events(run, "step")))
    assert (found.info.status, found.data.params["train.steps"]) == ("FINISHED", "5")
    [record] = run.glob("wandb/offline-run-*/*.wandb")
    assert b"valid/loss" in record.read_bytes()


def test_a_tracker_that_fails_costs_the_run_nothing(toy):
    pytest.importorskip("mlflow")
    command = train(
        {**toy, "train.steps": 5, "report.to": "mlflow"}, env={"MLFLOW_TRACKING_URI": "no://such"}
    )
    assert "[tracker-failed]" in command.finish().err and summary(toy["run.out"])["status"] == "done"
