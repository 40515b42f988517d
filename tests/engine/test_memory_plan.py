"""Planning memory from a model's config. benchmarks/memory.py compares the plan with real runs."""

import json

import pytest

import surefit
from surefit.reporting.wording import lines_for
from tests.models.text.stand_ins import nllb
from tests.support import Here, write_speech
from tests.tasks.speech_to_text.stand_ins import write_whisper
from tests.tasks.text.corpora import write_text


def sides(width, layers, inner):
    sizes = {"layers": layers, "ffn_dim": inner, "attention_heads": width // 64}
    return {"d_model": width} | {
        f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()
    }


def without_weights(folder, **sizes):
    (folder / "model.safetensors").unlink()
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | sizes), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def large_v3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large-v3")
    sizes = {**sides(1280, 32, 5120), "vocab_size": 51866, "num_mel_bins": 128, "max_target_positions": 448}
    return {
        "model": without_weights(write_whisper(folder / "model", 30), **sizes),
        "train": write_speech(folder, "train", 30),
    }


def planned(task, job, memory, procs=None, **keys):
    settings = {"hardware.memory": memory} | {key.replace("__", "."): value for key, value in keys.items()}
    return surefit.check(
        task, **job, device="cuda", procs=procs, out=job["model"].with_name("run"), settings=settings
    )


def chosen(answer, key):
    return answer["plan"]["choices"][key]["value"]


def test_whisper_large_fits_8_gb_with_lora_and_the_plan_says_why(large_v3):
    answer = planned("asr", large_v3, "8GB")
    plan = answer["plan"]
    assert answer["ok"] and plan["parameters"] == 1_543_490_560 and chosen(answer, "model.lora") == 16
    assert plan["trainable_weights"] == 16 * 32 * (12 * 2560 + 4 * 6400)
    assert 2 * plan["parameters"] < plan["peak_memory_bytes"] == sum(plan["memory"].values()) <= 8e9
    text = "\n".join(lines_for({"event": "plan", **plan}))
    assert "model.lora=16: training every weight needs 2" in text and "of 8.0 GB at the peak: program" in text
    assert not large_v3["model"].with_name("run").exists()


@pytest.mark.slow
def test_the_cheapest_way_that_fits_is_chosen(large_v3):
    def way(memory, procs=None, **keys):
        answer = planned("asr", large_v3, memory, procs, data__whisper_padding=30, **keys)
        assert answer["plan"]["peak_memory_bytes"] <= answer["plan"]["memory_limit_bytes"]
        names = ("model.gradient_checkpointing", "hardware.parallel", "model.lora", "model.quantize")
        return tuple(chosen(answer, name) for name in names)

    assert way("80GB", 2) == (False, "ddp", 0, "none")
    assert way("28GB") == (True, "allreduce", 0, "none")
    assert way("16GB", 4) == (False, "fsdp", 0, "none")
    assert way("16GB") == (False, "allreduce", 16, "none")
    assert way("3GB") == (True, "allreduce", 16, "4bit")


def test_when_nothing_fits_the_refusal_gives_the_need_and_a_smaller_model(large_v3):
    [problem] = planned("asr", large_v3, "8GB", model__lora=0)["problems"]
    assert (
        problem["id"] == "model-too-large"
        and "needs 25." in problem["cause"]
        and "8.0 GB" in problem["cause"]
    )
    assert "openai/whisper-small would fit" in problem["fix"] and "leave out model.lora" in problem["fix"]


@pytest.mark.parametrize("has_tokenizer", [True, False])
def test_nllb_fits_8_gb_even_from_its_config_alone(tmp_path, has_tokenizer):
    (folder := tmp_path / "model").mkdir()
    nllb(folder)
    without_weights(folder, **sides(1024, 24, 8192), vocab_size=256206)
    for file in [] if has_tokenizer else list(folder.iterdir()):
        if file.name != "config.json":
            file.unlink()
    answer = planned(
        "translate", {"model": folder, "train": write_text(tmp_path, "train", 30), "langs": "en-hi"}, "8GB"
    )
    assert answer["ok"] and 1.36e9 < answer["plan"]["parameters"] < 1.38e9
    assert answer["plan"]["peak_memory_bytes"] <= 8e9 and chosen(answer, "model.lora") == 16
    assert ("steps" in answer["plan"]) == has_tokenizer


def test_a_run_keeps_its_choice_of_lora_when_it_goes_on_with_more_memory(tmp_path):
    model = write_whisper(tmp_path / "model")
    settings = {
        "model.name": model,
        "data.train": write_speech(tmp_path, "train", 5),
        "train.steps": 2,
        "run.out": tmp_path / "run",
    }
    settings |= {"decode.max_tokens": 3, "model.gradient_checkpointing": False, "batch.micro": 0.1}
    whole = Here("asr", settings).events("plan")[0]["peak_memory_bytes"]
    first = Here("asr", {**settings, "hardware.memory": f"{(whole - 100_000) / 1e6}MB"}).train(stop_after=1)
    second = Here("asr", settings).train()
    assert first.context.settings.model.lora == second.context.settings.model.lora == 16
    assert [step["step"] for step in second.events("step")] == [2]


@pytest.mark.parametrize(("width", "recomputes"), [(128, False), (1024, True)])
def test_lora_on_a_cpu_recomputes_activations_only_in_a_large_model(tmp_path, width, recomputes):
    import transformers

    (folder := tmp_path / "model").mkdir()
    nllb(folder)
    config = transformers.AutoConfig.from_pretrained(folder, **sides(width, 3, 4 * width))
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    data = {"data.train": write_text(tmp_path, "train", 9), "data.langs": "en-hi", "batch.examples": 1}
    job = Here("translate", {"model.name": folder, "model.lora": 4, "run.out": tmp_path / "run", **data})
    assert chosen({"plan": job.events("plan")[0]}, "model.gradient_checkpointing") == recomputes
