import json
import tarfile
from pathlib import Path

import pytest

from surefit.core.problems import SurefitError
from tests.importers.jobs import Imported, coqui_config, neurst_configs, wav2vec_config, write, write_table


def test_wav2vec_with_onecycle_takes_the_peak_not_the_idle_rate():
    job = Imported(wav2vec_config(changes={"meta.device_ids": "0,1"}))
    job.has({"task": "asr", "model.name": "facebook/wav2vec2-base", "optim.lr": 1e-5, "optim.warmup": 0.3})
    job.has({"batch.examples": 32, "launch.procs": 2, "train.epochs": 20, "run.out": "saved/ASR"})
    job.has({"data.train": "data/train.csv", "hardware.device": None})
    job.statuses(changed="optimizer.lr train_dataset.dataloader.batch_size train_dataset.path")
    assert {"ctc-all-blank", "data-path-missing"} == job.warnings.keys()


@pytest.mark.parametrize(("rows", "share"), [(16_000, 0.25), (160, None)])
def test_wav2vec_warmup_becomes_a_share_unless_it_outlasts_the_run(rows, share):
    write_table("data/train.csv", rows)
    wav2vec_config(changes={"scheduler.max_lr": None, "scheduler.warmup_steps": 5000, "optimizer.lr": 5e-5})
    job = Imported("python", "train.py", "-c", "config.toml", "-r")
    job.has({"optim.lr": 5e-5, "optim.schedule": "inverse_sqrt", "optim.warmup": share})


def test_a_table_that_surefit_cannot_read_is_named_at_once():
    write_table("data/train.csv", 5, header="ruta|frase")
    assert "path and transcript" in Imported(wav2vec_config()).warnings["table-columns"]["fix"]


def test_gpus_that_are_not_here_do_not_stop_the_new_job():
    job = Imported(wav2vec_config(changes={"meta.device_ids": "6,7"}))
    job.has({"hardware.device": None, "launch.procs": 2})
    assert "--device cuda:6,7" in job["meta.device_ids"]["why"]


@pytest.mark.parametrize(
    ("command", "procs", "batch"),
    [
        ('python -m TTS.bin.train_tts --config_path finetune.json --use_ddp=true --gpus="0,1,2,3"', 4, 32),
        (
            "python -m trainer.distribute --script train_tts.py --gpus 0,1 --config_path finetune.json",
            2,
            16,
        ),
        ("CUDA_VISIBLE_DEVICES=0 python train_tts.py --gpus 0,1 --config_path finetune.json", 1, 8),
        ("python recipe.py --config_path finetune.json --coqpit.batch_size=3 --grad_accum_steps 2", None, 6),
    ],
)
def test_coqui_batch_is_per_gpu(command, procs, batch):
    coqui_config()
    Imported(command).has({"launch.procs": procs, "batch.examples": batch, "data.langs": ["fa"]})


def test_coqui_warmup_in_epochs_is_not_reproduced():
    write_table("corpus/metadata.csv", 800, header="", row="take_{}|Words.|Words.")
    job = Imported(coqui_config()).has({"optim.warmup": None, "optim.lr": 1e-4})
    assert "25.0%" in job.warnings["warmup-in-epochs"]["cause"]
    job = Imported(coqui_config(changes={"lr_scheduler": None})).has({"optim.schedule": "constant"})
    assert "warmup-in-epochs" not in job.warnings
    changes = {"scheduler_after_epoch": False, "lr_scheduler_params.warmup_steps": 4000}
    assert (
        "warmup-in-epochs" not in Imported(coqui_config(changes=changes)).has({"optim.warmup": 0.04}).warnings
    )


@pytest.mark.parametrize(
    ("formatter", "table", "header", "row", "audio"),
    [
        ("ljspeech", "metadata.csv", "", "a{}|Dr. Roy.|Doctor Roy.", "wavs/a0.wav"),
        ("thorsten", "metadata.csv", "", "a{}|Guten Tag.", "wavs/a0.wav"),
        ("mozilla", "metadata.csv", "", "Good day.|a{}.wav", "wavs/a0.wav"),
        ("tweb", "transcript.txt", "", "a{}\tGood day.", "a0.wav"),
        ("coqui", "train.csv", "audio_file|text|speaker_name", "x/a{}.wav|Good day.|ann", "x/a0.wav"),
        ("cml_tts", "train.csv", "wav_filename|transcript|client_id", "x/a{}.wav|Good day.|7", "x/a0.wav"),
        (
            "common_voice",
            "validated.tsv",
            "client_id\tpath\tsentence",
            "c\ta{}.mp3\tGood day.",
            "clips/a0.mp3",
        ),
    ],
)
def test_coqui_formatters_are_read_in_place(formatter, table, header, row, audio):
    write_table(f"corpus/{table}", 3, header, row)
    config = coqui_config(dataset={"formatter": formatter, "meta_file_train": table})
    assert "data-path-missing" in Imported(config).warnings
    write(f"corpus/{audio}", "")
    assert Imported(config).has({"data.train": f"corpus/{table}"}).warnings.keys() == {"warmup-in-epochs"}


def test_a_checkpoint_overrules_the_audio_settings_that_it_fixes():
    write("zoo/model_file.pth", "")
    write("zoo/config.json", json.dumps({"audio": {"sample_rate": 24000}}))
    coqui_config(changes={"audio.sample_rate": 22050, "audio.num_mels": 80, "max_audio_len": 220500})
    job = Imported("python train_tts.py --config_path finetune.json --restore_path zoo/model_file.pth")
    job.has(
        {"model.name": "zoo/model_file.pth", "audio.rate": None, "audio.bands": 80, "data.max_seconds": 10}
    )
    assert "24000" in job["audio.sample_rate"]["why"]


def test_a_continued_coqui_run_starts_from_its_latest_weights():
    coqui_config("old/config.json")
    for name in ("checkpoint_900.pth", "checkpoint_10000.pth", "best_model.pth", "speakers.pth"):
        write(f"old/{name}", "")
    Imported("python recipe.py --continue_path old").has({"model.name": "old/checkpoint_10000.pth"})


def test_what_coqui_has_and_surefit_lacks_is_warned_of():
    sets = [{"formatter": "vctk", "path": "one"}, {"formatter": "ljspeech", "path": "two"}]
    job = Imported(coqui_config(changes={"datasets": sets}))
    job.statuses(unsupported="datasets.0.formatter datasets.1.path")
    assert "--train for each" in job.warnings["import-incomplete"]["fix"]


VITS = {"model": "vits", "grad_clip": [1000, 1000], "lr_gen": 2e-4, "audio.sample_rate": 16000}


@pytest.mark.parametrize("place", ["", "model_args."])
def test_a_coqui_vits_stays_a_vits_with_its_speakers(place):
    changes = {**VITS, "use_speaker_embedding": False, f"{place}use_speaker_embedding": True}
    job = Imported(coqui_config(changes=changes | {"audio.hop_length": 256}))
    job.has({"model.name": "vits-large", "data.speakers": "column", "audio.rate": 16000, "audio.hop": 256})
    job.has({"optim.lr": None, "optim.clip": None})
    job.statuses(carried=f"model {place}use_speaker_embedding", changed="lr lr_gen grad_clip")
    assert "model-unsupported" not in job.warnings


def test_what_a_new_vits_cannot_take_from_coquis_is_named():
    write("zoo/model_file.pth", "")
    coqui_config("zoo/config.json", VITS | {"audio.hop_length": 512})
    job = Imported("python train_tts.py --config_path zoo/config.json --restore_path zoo/model_file.pth")
    job.has({"model.name": "vits-large", "audio.hop": None})
    job.statuses(unsupported="--restore_path audio.hop_length")
    assert "from scratch" in job.warnings["model-unsupported"]["cause"]


@pytest.mark.parametrize("model", ["tacotron2", "fast_pitch", "xtts", "hifigan"])
def test_coquis_other_models_become_glow_tts_with_a_warning(model):
    job = Imported(coqui_config(changes={"model": model}))
    job.has({"model.name": "glow-tts", "optim.lr": None})
    job.statuses(unsupported="model lr")
    assert f"Coqui's {model} is not imported" in job.warnings["model-unsupported"]["cause"]


def test_coqui_json_may_have_comments_but_damage_is_placed():
    text = coqui_config(
        changes={"distributed_url": "tcp://localhost:1", "max_audio_len": float("inf")}
    ).read_text()
    job = Imported(write("commented.json", text.replace("{\n", "{ // a note\n", 1)))
    assert job["distributed_url"]["value"] == "tcp://localhost:1"
    line = 1 + text[: text.index('\\"')].count("\n")
    with pytest.raises(SurefitError, match=rf"pasted.json:{line}: .*column \d+"):
        Imported(write("pasted.json", text.replace('\\"', '"')))


def mustc(folder):
    Path(folder, "data/train/txt").mkdir(parents=True)


def neurst(files, flags="--hparams_set speech_transformer_s --model_dir out"):
    return Imported(
        "python3", "-m", "neurst.cli.run_exp", "--config_paths", ",".join(map(str, files)), *flags.split()
    )


def test_neurst_frames_become_seconds_and_its_factor_a_peak():
    mustc("corpus/raw/en-de")
    mustc("corpus/raw/en-fr")
    job = neurst(neurst_configs(Path("corpus").absolute()))
    job.has({"task": "asr", "model.name": "speech-transformer-s", "data.train": "corpus/raw/en-de"})
    job.has({"batch.seconds": 1200, "data.max_seconds": 30, "optim.lr": 1.383e-3, "optim.warmup": 0.125})
    job.has({"optim.eps": 1e-9, "train.average": 10, "decode.length_penalty": 1, "text.punctuation": False})
    job.statuses(unsupported="entry.params.lr_schedule.params.end_factor")
    assert not job.warnings


def test_neurst_flags_beat_its_files():
    mustc("corpus/raw/MUSTC_v1.0_en-de/en-de")
    flags = """--batch_size 20000 --update_cycle 4 --dtype float16 --pretrain_model asr mt --hparams_set
        speech_transformer_m --lr_schedule.params {"warmup_steps":10000}"""
    job = neurst(neurst_configs("corpus", "st"), flags)
    job.has({"task": "st", "data.langs": ["en-de"], "batch.seconds": 800, "optim.warmup": 0.05})
    job.has({"hardware.precision": "auto", "model.name": "speech-transformer-m", "eval.metric": "bleu"})
    assert "overridden" in job["task.params.batch_size"]["why"]
    assert job.warnings.keys() == {"model-unsupported"}


def test_neurst_files_alone_with_their_placeholders():
    mustc("corpus/raw/en-de")
    job = Imported(*neurst_configs("DATA_PATH", "st", "TRG_LANG"))
    job.has({"data.train": "corpus/raw/en-de", "data.langs": ["en-de"]})
    mustc("corpus/raw/en-fr")
    assert (
        "en-de, en-fr"
        in Imported(*neurst_configs("DATA_PATH", "st", "TRG_LANG")).warnings["data-path-missing"]["cause"]
    )


def test_without_the_raw_corpus_it_says_what_to_do():
    files = neurst_configs("corpus")
    assert "MuST-C folder (en-de)" in neurst(files).warnings["data-path-missing"]["fix"]
    Path("corpus/raw").mkdir()
    tarfile.open("corpus/raw/MUSTC_v1.0_en-de.tar.gz", "w:gz").close()
    assert (
        "Unpack" in neurst(files).has({"data.train": "corpus/raw/en-de"}).warnings["data-path-missing"]["fix"]
    )


def test_neurst_text_translation_goes_back_to_the_plain_text():
    config = write(
        "mt.yml",
        "task.class: seq2seq\ntask.params: {batch_size: 25000, max_src_len: 120, max_trg_len: 150,\n"
        "  src_data_pipeline.params: {language: en}, trg_data_pipeline.params: {language: 'no'}}\n"
        "dataset.params: {src_file: c/mt/train.en.bpe.txt, trg_file: c/mt/train.no.bpe.txt,"
        " data_is_processed: True}",
    )
    assert "subwords" in neurst([config], "").warnings["import-incomplete"]["cause"]
    plain = [write(f"c/transcripts/no/train.{code}.txt", "").as_posix() for code in ("en", "no")]
    job = neurst([config], "--hparams_set transformer_base").has(
        {"data.train": plain, "data.langs": ["en-no"]}
    )
    job.has({"task": "translate", "model.name": "mbart-base", "batch.tokens": 25000, "data.max_tokens": 150})
