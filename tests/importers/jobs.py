"""Old jobs in the five toolkits' formats, and a way to import one and look at the result."""

import json
from pathlib import Path

import yaml

from surefit.api.settings import training_settings
from surefit.core.resolve import flatten, nest
from surefit.importers import import_job
from surefit.importers.job import leaves

TOKEN = "hf_" + "madeUp" * 6


class Imported:
    def __init__(self, *words, out=None):
        self.result = import_job(list(map(str, words)), out and Path(out))
        self.path = Path(self.result["config"])
        self.text = self.path.read_text(encoding="utf-8")
        self.warnings = {problem["id"]: problem for problem in self.result["problems"]}
        assert all(each["to"] or each["why"] for each in self.result["settings"])

    @property
    def written(self):
        return dict(leaves(yaml.safe_load(self.text)))

    @property
    def resolved(self):
        """As `train` reads the file."""
        return flatten(training_settings([self.path]))

    @property
    def names(self):
        return [each["name"] for each in self.result["settings"]]

    def __getitem__(self, name):
        [setting] = [each for each in self.result["settings"] if each["name"] == name]
        return setting

    def has(self, expected):
        written = self.written
        assert {key: written.get(key) for key in expected} == expected
        return self

    def statuses(self, **expected):
        for status, names in expected.items():
            assert {name: self[name]["status"] for name in names.split()} == dict.fromkeys(
                names.split(), status
            )


def write(path, text):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_table(path, rows, header="path|transcript", row="clips/{}.wav|some words"):
    return write(path, "\n".join([header] * bool(header) + [row.format(number) for number in range(rows)]))


def wav2vec_config(path="config.toml", changes=None):
    """The older schema. A change to None removes the key."""
    values = {
        "meta.name": "ASR",
        "meta.seed": 42,
        "meta.epochs": 20,
        "meta.save_dir": "saved/",
        "meta.gradient_accumulation_steps": 2,
        "meta.use_amp": False,
        "meta.device_ids": "0",
        "meta.sr": 16000,
        "meta.max_clip_grad_norm": 5.0,
        "special_tokens.pad_token": "<pad>",
        "huggingface.push_to_hub": False,
        "huggingface.args.use_auth_token": TOKEN,
        "train_dataset.path": "base.base_dataset.BaseDataset",
        "train_dataset.args.path": "data/train.csv",
        "train_dataset.args.delimiter": "|",
        "train_dataset.dataloader.batch_size": 8,
        "val_dataset.args.path": "data/valid.csv",
        "val_dataset.dataloader.batch_size": 1,
        "optimizer.lr": 1e-6,
        "scheduler.max_lr": 1e-5,
        "trainer.args.validation_interval": 500,
    } | (changes or {})
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items() if value is not None]
    return write(path, "\n".join(lines) + "\n")


def coqui_config(path="finetune.json", changes=None, dataset=None):
    values = {
        "model": "glow_tts",
        "run_name": "voice",
        "output_path": "output",
        "batch_size": 8,
        "eval_batch_size": 4,
        "epochs": 1000,
        "lr": 1e-4,
        "mixed_precision": True,
        "num_loader_workers": 4,
        "text_cleaner": "phoneme_cleaners",
        "use_phonemes": False,
        "phoneme_language": "fa",
        "characters.punctuations": '!"،',
        "test_sentences": ["سلام، دنیا"],
    } | (changes or {})
    own = {"formatter": "ljspeech", "path": "corpus", "meta_file_train": "metadata.csv"} | (dataset or {})
    return write(path, json.dumps({"datasets": [own], **nest(values)}, indent=2))


def neurst_configs(root, task="asr", target="de"):
    """The paths of the training and the validation file, where the MuST-C recipe puts them."""
    column, language = ("transcript", "en") if task == "asr" else ("translation", target)
    training = f"""
entry.class: trainer
entry.params:
  train_steps: 200000
  summary_steps: 200
  criterion.params: {{label_smoothing: 0.1}}
  optimizer.params: {{epsilon: 1.e-9, beta_2: 0.98}}
  lr_schedule.class: noam
  lr_schedule.params: {{dmodel: 256, warmup_steps: 25000, initial_factor: 3.5, end_factor: 2.0}}
task.class: SpeechToText
task.params:
  batch_size: 120000
  batch_by_frames: True
  max_src_len: 3000
  transcript_data_pipeline.params:
    language: {language}
    lowercase: {task == "asr"}
    remove_punctuation: {task == "asr"}
dataset.class: AudioTFRecordDataset
dataset.params:
  transcript_key: {column}
  data_path: {root}/asr_st/{target}/train/
"""
    validation = f"""
validator.class: SeqGenerationValidator
validator.params:
  eval_steps: 2000
  eval_metric: {"wer" if task == "asr" else "bleu"}
  eval_top_checkpoints_to_keep: 10
  eval_search_method.params: {{beam_size: 2, length_penalty: -1, maximum_decode_length: 15}}
  eval_dataset.params:
    data_path: {root}/devtest/dev.en-{target}.tfrecords-00000-of-00001
"""
    files = {"training": training, "validation": validation}
    return [write(f"corpus/asr_st/de/{task}_{name}_args.yml", text) for name, text in files.items()]


YOLO_COMMAND = (
    "python -m torch.distributed.launch --nproc_per_node 1 --master_port 9527 train.py "
    "--data data/animals.yaml --cfg cfg/w6-pose.yaml --weights weights/yolov7-w6-person.pt --batch-size 128 "
    "--img 960 --kpt-label --sync-bn --device 0 --name w6-pose --hyp data/hyp.pose.yaml"
)


def yolo_files(keypoints=21):
    write("data/animals.yaml", "train: ./animals/train.txt\nval: ./animals/val.txt\nnc: 1\nnames: ['moth']\n")
    write(
        "data/hyp.pose.yaml",
        "lr0: 0.01\nwarmup_epochs: 3.0\nkpt: 0.1\ndegrees: 0.0\nscale: 0.5\nmosaic: 1.0\n",
    )
    write(
        "cfg/w6-pose.yaml",
        f"nc: 1\nnkpt: {keypoints}\ndepth_multiple: 1.0\nwidth_multiple: 1.0\nanchors: [[9, 9, 20, 20]]\n"
        "backbone: [[-1, 1, \"open('evaluated', 'w')\", [8, 3]]]\n"
        "head: [[[0], 1, IKeypoint, [nc, anchors, nkpt]]]\n",
    )
