"""The example notebook, in a real kernel."""

import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import PATIENCE, Here, write_speech

NOTEBOOK = Path(__file__).parents[2] / "examples" / "speech_recognition.ipynb"


@pytest.mark.slow
def test_it_goes_on_with_a_run_on_the_drive_draws_its_progress_and_packs_the_model(tmp_path):
    table, run = write_speech(tmp_path / "drive", "train", 24), tmp_path / "drive" / "run"
    settings = {"train.steps": 60, "batch.examples": 4}
    Here("asr", {"model.name": "tiny", "data.train": table, "run.out": run, **settings}).train(stop_after=2)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    [parameters] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    parameters.source += f"\nTABLE, RUN, MODEL, SETTINGS = {(str(table), str(run), 'tiny', settings)!r}"
    client, drawn = NotebookClient(notebook, timeout=PATIENCE, resources={"metadata": {"path": tmp_path}}), []
    process = client.process_message

    def watch(message, *rest):
        drawn.append(message["content"].get("data", {}).get("text/html", ""))
        return process(message, *rest)

    client.process_message = watch
    client.execute()
    [outputs] = [cell.outputs for cell in notebook.cells if "surefit.train(" in cell.source]
    assert {each.get("name") for each in outputs} == {None, "stdout"}
    assert "Resuming from step 2" in "".join(each.get("text", "") for each in outputs)
    assert sum(each.output_type == "display_data" for each in outputs) == 1 and any(
        "<progress" in each for each in drawn
    )
    assert {"config.json", "model.safetensors"} <= set(zipfile.ZipFile(tmp_path / "model.zip").namelist())
