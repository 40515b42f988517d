"""surefit with nothing but its `dependencies`. The packages that the tests need would hide a missing one."""

import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import surefit
from surefit.registry import BUILT_IN
from tests.support import Command

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("plain install")]


def brought_by(requirements):
    """The installed distributions that pip would install for these requirements."""
    found, seen, waiting = {}, set(), [(line, "") for line in requirements]
    while waiting:
        line, parents_extra = waiting.pop()
        wanted = Requirement(line)
        if wanted.marker and not wanted.marker.evaluate({"extra": parents_extra}):
            continue
        distribution = metadata.distribution(wanted.name)
        found[distribution.name] = distribution
        for extra in ("", *wanted.extras):
            if (distribution.name, extra) not in seen:
                seen.add((distribution.name, extra))
                waiting += [(each, extra) for each in distribution.requires or ()]
    return found.values()


def parts_of(distribution):
    """Its packages and loose files. A folder such as `google` may also hold other distributions' packages."""
    files = {Path(file) for file in distribution.files if file.parts[0] not in ("..", "__pycache__")}
    packages = {file.parent for file in files if file.name == "__init__.py"}
    return {next((up for up in reversed(file.parents) if up in packages), file) for file in files}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """That of an environment which holds only links to the plain install's packages."""
    folder = tmp_path_factory.mktemp("plain")
    places = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    site = Path(places["purelib"])
    venv.create(folder, symlinks=True)
    try:
        (site / "surefit").symlink_to(Path(surefit.__file__).parent, target_is_directory=True)
    except OSError:
        pytest.skip("symbolic links are not allowed here")
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
    for distribution in brought_by(project["project"]["dependencies"]):
        for part in parts_of(distribution):
            target, link = Path(distribution.locate_file(part)), site / part
            if target.exists() and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target, target.is_dir())
    return Path(places["scripts"]) / "python"


def run(python, *arguments):
    return Command(*arguments, prefix=[python], env={"PYTHONPATH": ""}).finish()


def test_every_task_trains_resumes_and_predicts(python):
    answer = run(python, "-m", "surefit", "doctor", "--train", "--json").json
    assert answer["ok"] and answer["plan"]["extras"] == []
    assert [trial["task"] for trial in answer["plan"]["trials"]] == list(BUILT_IN)


def test_every_module_imports_and_so_does_what_libraries_load_late(python):
    assert run(python, "-P", Path(__file__).with_name("plain_side.py")).out.split() == ["done"]
