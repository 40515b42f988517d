from pathlib import Path

import pytest

from surefit.core.problems import SurefitError
from tests.importers.jobs import YOLO_COMMAND, Imported, write, yolo_files

INDICBART = (
    "--use_official_pretrained --pretrained_model ai4bharat/IndicBART "
    "--tokenizer_name_or_path ai4bharat/IndicBART"
)
PARALLEL = (
    "python train_nmt.py --train_slang hi,en --train_tlang en,hi --train_src t.hi,t.en --train_tgt t.en,t.hi"
)


@pytest.mark.parametrize(
    ("langs", "status"), [("hi,kn", "changed"), ('"<2hi>,<2kn>"', "carried"), ("<2hi>,<2kn>", "carried")]
)
def test_yanmtt_tags_and_bare_codes_give_the_same_job(langs, status):
    job = Imported(
        f"python pretrain_nmt.py -n 1 -nr 0 -g 1 {INDICBART} --langs {langs} --mono_src a.txt,b.txt "
        "--batch_size 8 --batch_size_indicates_lines --shard_files --model_path out/model --port 7878"
    )
    job.has({"task": "denoise", "model.name": "ai4bharat/IndicBART", "data.langs": ["hi", "kn"]})
    job.has({"data.train": ["a.txt", "b.txt"], "batch.examples": 8, "run.out": "out/model"})
    job.statuses(**{status: "--langs"})
    assert job["--tokenizer_name_or_path"]["to"] == {"model.name": "ai4bharat/IndicBART"}


def test_yanmtt_batch_is_tokens_on_each_gpu_of_each_machine():
    job = Imported(
        f"{PARALLEL} -n 2 -nr 1 -g 4 -a node0 --batch_size 1000 --multistep 2 "
        "--num_batches 80000 --warmup 4000 --d_model=256 --dropout 0.3 --wait_k 3"
    )
    job.has(
        {"batch.tokens": 16000, "optim.warmup": 0.05, "model.name": "mbart-small", "model.dropout_scale": 3}
    )
    job.has(
        {"launch.nodes": 2, "launch.node_rank": 1, "launch.coordinator": "node0:26023", "launch.procs": 4}
    )
    job.statuses(unsupported="--wait_k")


def test_yanmtt_validation_files_follow_the_training_directions():
    job = Imported(f"{PARALLEL} --dev_slang en,hi --dev_tlang hi,en --dev_src d.en,e.hi --dev_tgt d.hi,e.en")
    job.has({"data.langs": ["hi-en", "en-hi"], "data.train": ["t.hi", "t.en", "t.en", "t.hi"]})
    job.has({"data.valid": ["e.hi", "e.en", "d.en", "d.hi"]})
    job = Imported(f"{PARALLEL} --dev_src d.en --dev_tgt d.hi").has({"data.valid": None})
    assert "hi-en" in job["--dev_src"]["why"]


def test_yanmtt_lists_of_different_lengths_are_refused():
    with pytest.raises(SurefitError, match="--langs has 2, --mono_src has 1"):
        Imported("python pretrain_nmt.py --langs hi,kn --mono_src a.txt")


def test_a_yanmtt_checkpoint_is_replaced_by_its_deploy_folder():
    command = f"{PARALLEL} --pretrained_model old/bart.pure_model --tokenizer_name_or_path albert16k"
    assert "model-unsupported" in Imported(command).has({"model.name": "mbart-base"}).warnings
    write("old/bart_deploy/config.json", "{}")
    assert "model-unsupported" not in Imported(command).has({"model.name": "old/bart_deploy"}).warnings


@pytest.mark.parametrize("below", ["", "/model"])
def test_the_run_folder_never_shadows_the_hub_model(below):
    job = Imported(f"{PARALLEL} {INDICBART} --model_path ai4bharat/IndicBART{below}")
    job.has({"run.out": f"ai4bharat/IndicBART-surefit{below}"})


def test_yolov7_keeps_its_total_batch_and_leaves_its_weights():
    yolo_files()
    job = Imported(
        *YOLO_COMMAND.replace("node 1", "node 8").replace("device 0", "device 0,1,2,3,4,5,6,7").split()
    )
    job.has({"task": "pose", "data.train": "data/animals.yaml", "batch.examples": 128, "launch.procs": 8})
    job.has(
        {"data.image_size": 960, "data.mosaic": 1, "data.rotate": 0, "optim.warmup": 0.01, "optim.lr": None}
    )
    job.has({"model.name": "yolo-pose-l", "run.out": "runs/train/w6-pose"})
    job.statuses(unsupported="--weights backbone kpt", changed="nkpt lr0 --master_port --sync-bn")
    assert "backbone" in job["--weights"]["why"]
    assert not Path("evaluated").exists()


def test_yolov7_starts_from_scratch_only_with_a_built_in_size():
    yolo_files()
    assert Imported(YOLO_COMMAND).warnings["model-unsupported"]["cause"].endswith("from scratch")
    job = Imported(YOLO_COMMAND.replace("--cfg cfg/w6-pose.yaml ", "")).has({"model.name": None})
    assert job.warnings["model-unsupported"]["cause"].endswith("from surefit's default model")


@pytest.mark.parametrize(
    ("flag", "key"),
    [
        ("--lora_adaptors", "model.lora"),
        ("--distillation", "model.teacher"),
        ("--use_fsdp", "hardware.parallel"),
        ("--wb", "report.to"),
    ],
)
def test_yanmtt_features_that_surefit_has_in_its_own_way_name_their_key(flag, key):
    job = Imported(f"{PARALLEL} {flag}")
    assert key in job[flag]["why"]
    assert key in job.resolved


def test_yolov7_without_its_files_says_which_are_missing():
    job = Imported(YOLO_COMMAND + " --batch 16 --img-size 650 640 --adam").has(
        {"batch.examples": 16, "data.image_size": 672}
    )
    job.statuses(unsupported="--cfg --hyp")
    assert "animals.yaml" in job.warnings["data-path-missing"]["cause"]


def test_a_python_tag_in_yaml_is_refused_and_not_run():
    yolo_files()
    write("data/hyp.pose.yaml", "lr0: !!python/object/apply:os.mkdir [evaluated]")
    with pytest.raises(SurefitError, match="not plain data"):
        Imported(YOLO_COMMAND)
    assert not Path("evaluated").exists()


def test_yolov7_files_without_a_command():
    yolo_files()
    Imported("data/animals.yaml", "data/hyp.pose.yaml").has(
        {"data.train": "data/animals.yaml", "data.scale": 0.5}
    )
    write(
        "opt.yaml",
        "weights: ''\ncfg: ''\ndata: data/animals.yaml\nepochs: 5\nimg_size: [320, 320]\nadam: false",
    )
    Imported("opt.yaml").has({"data.train": "data/animals.yaml", "train.epochs": 5, "data.image_size": 320})
