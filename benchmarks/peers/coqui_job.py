"""Coqui's trainer on its own Glow-TTS or VITS, with characters, and any warm-up counted in steps."""

import shutil
from pathlib import Path

import soundfile
import torch
import torchaudio
from record import JOB, OUT, note_step
from trainer import Trainer, TrainerArgs
from TTS.tts.configs.glow_tts_config import GlowTTSConfig
from TTS.tts.configs.shared_configs import BaseDatasetConfig
from TTS.tts.configs.vits_config import VitsConfig
from TTS.tts.datasets import load_tts_samples
from TTS.tts.models.glow_tts import GlowTTS
from TTS.tts.models.vits import Vits


def load(path):
    """torchaudio's own would need FFmpeg's libraries."""
    samples, rate = soundfile.read(path, dtype="float32")
    return torch.from_numpy(samples)[None], rate


torchaudio.load = load
train, valid = Path(JOB["train"]), Path(JOB["valid"])
dataset = BaseDatasetConfig(
    formatter="ljspeech", path=str(train.parent), meta_file_train=train.name, meta_file_val=valid.name
)
if JOB["model"] == "glow-tts":
    kind, configure = GlowTTS, GlowTTSConfig
    own = {
        "lr": JOB["lr"],
        "lr_scheduler_params": {"warmup_steps": 2},
        "scheduler_after_epoch": False,
        "data_dep_init_steps": 1,
    }
else:
    kind, configure, own = Vits, VitsConfig, {"lr_gen": JOB["lr"], "lr_disc": JOB["lr"]}
config = configure(
    output_path=str(OUT),
    datasets=[dataset],
    text_cleaner="basic_cleaners",
    batch_size=JOB["batch-size"],
    epochs=JOB["epochs"],
    **own,
    mixed_precision=JOB["precision"] != "fp32",
    precision=JOB["precision"] if JOB["precision"] != "fp32" else "fp16",
    num_loader_workers=0 if JOB["device"] == "cpu" else 4,
    # Its evaluations, samples and saves at every epoch would count against its throughput.
    run_eval=False,
    test_delay_epochs=10**6,
    save_best_after=10**6,
)
samples, held_out = load_tts_samples(config, eval_split=True)
torch.set_num_threads(JOB["threads"])
trainer = Trainer(
    TrainerArgs(),
    config,
    OUT,
    model=kind(config),
    train_samples=samples,
    eval_samples=held_out,
    parse_command_line_args=False,
    callbacks={"on_train_step_end": lambda _: note_step(JOB["batch-size"])},
)
trainer.fit()
trainer.save_checkpoint()
(OUT / "model").mkdir()
shutil.copy(Path(trainer.output_path) / "config.json", OUT / "model")
shutil.move(max(Path(trainer.output_path).glob("checkpoint_*.pth")), OUT / "model" / "model_file.pth")
