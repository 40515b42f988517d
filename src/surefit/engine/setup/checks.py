"""The checks that each process makes alone: every row of data, the model, and the settings that suit it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from surefit.core.choices import Choices
from surefit.core.model_folder import locate_model, warn_if_changed
from surefit.core.problems import Problem, SurefitError, collecting, refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.resolve import defaults, flatten, unused_settings, with_values
from surefit.core.run_folder import RunFolder, RunRecord
from surefit.core.settings import Settings
from surefit.core.units import counted
from surefit.data.corpus import Corpus
from surefit.engine.checkpoint.base_model import model_to_build
from surefit.engine.checkpoint.record import as_first_asked
from surefit.engine.device import Hardware
from surefit.engine.setup.building import build_model
from surefit.engine.setup.sources import read_data
from surefit.registry import create_task, task_spec
from surefit.task import TrainTask

_ROWS_NAMED_PER_KIND = 1000


def load_task(
    settings: Settings,
    record: RunRecord | None,
    reporter: Reporter,
    hardware: Hardware | None,
    processes: int,
    is_check: bool,
) -> tuple[TrainTask, list[Corpus]]:
    """The task with its model, the training corpus, and the validation corpus if there is one."""
    reporter.phase(f"loading the {settings.task} task")
    asked = as_first_asked(settings, record) if record else settings
    choices = Choices(asked, reporter)
    choices.record = record
    name = asked.model.name or _default_model(asked.task, choices, reporter)
    name = model_to_build(name, RunFolder(settings.run.out or ""), record, reporter) if record else name
    warn_if_changed(name, reporter)
    task = create_task(with_values(asked, {"model.name": name}), reporter).trainable()
    task.choices, task.is_check = choices, is_check
    problems = list(_unsuited_settings(task, settings))
    train, valid = read_data(task, settings, problems)
    corpora = [corpus for corpus in (train, valid) if corpus is not None]
    for corpus in corpora if record and record.first_format == 1 else ():
        corpus.revert_to_format_1()
    with collecting(problems):
        if train is not None:
            build_model(task, corpora, hardware, processes)
            _check_settings_against_model(task)
    report_bad_rows(corpora, reporter)
    if problems:
        raise SurefitError(*problems)
    return task, corpora


def _default_model(task: str, choices: Choices, reporter: Reporter) -> str:
    spec = task_spec(task)
    try:
        if not choices.record:
            locate_model(spec.default_model, reporter)
    except SurefitError as error:
        cause = f"{spec.default_model} cannot be downloaded, so {spec.fallback_model} is trained from scratch"
        fix = f"On little data that is less exact. {error.problems[0].fix}"
        reporter.problem(warning("model-download-failed", "model.name (--model)", cause, fix))
        return choices.auto("model.name", spec.fallback_model or "", "the default cannot be downloaded")
    return choices.auto("model.name", spec.default_model, "pretrained, and quick")


def _check_settings_against_model(task: TrainTask) -> None:
    settings, reporter, unused = task.settings, task.reporter, task.unused_keys()
    usual = defaults(type(settings))
    changed = {key for key, value in flatten(settings).items() if value != usual.get(key)}
    for problem in unused_settings(settings.given | changed, unused):
        reporter.problem(problem)
    metrics = list(dict.fromkeys([*task.metrics, "loss"]))
    if settings.eval.metric not in (None, *metrics):
        cause = f"this task has no score called {settings.eval.metric}"
        raise refuse("setting-invalid", "eval.metric", cause, f"Choose one of: {', '.join(metrics)}.")


def _unsuited_settings(task: TrainTask, settings: Settings) -> Iterator[Problem]:
    for unit in ("seconds", "tokens"):
        if getattr(settings.batch, unit) and unit != task.unit:
            fix = "Use --batch-size" + ("." if task.unit == "images" else f" or batch.{task.unit}.")
            cause = f"this task counts {task.unit}, not {unit}"
            yield Problem("setting-invalid", f"batch.{unit}", cause, fix)


def bad_rows(corpora: Sequence[Corpus]) -> Iterator[Problem]:
    for corpus in corpora:
        yield from (corpus.faults[id].as_warning() for id in sorted(corpus.faults))


def report_bad_rows(corpora: Sequence[Corpus], reporter: Reporter) -> None:
    seen: Counter[str] = Counter()
    for problem in bad_rows(corpora):
        seen[problem.id] += 1
        if seen[problem.id] <= _ROWS_NAMED_PER_KIND:
            reporter.problem(problem)


def check_bad_share(
    corpora: Sequence[Corpus], allowed: float, reporter: Reporter, listed_in: Path | None
) -> None:
    """Refuse when too many rows are bad; otherwise say how many are skipped."""
    rows = sum(map(len, corpora))
    kinds = Counter(problem.id for corpus in corpora for problem in corpus.faults.values())
    bad = kinds.total()
    where = " and ".join(corpus.name for corpus in corpora if corpus.faults)
    by_kind = ", ".join(f"{count:,} {id}" for id, count in kinds.most_common())
    tally = f"{bad:,} of {counted(rows, 'row')} cannot be used ({by_kind})"
    mend = "Mend or remove the bad rows" + (f" (all are in {listed_in})" if listed_in else "")
    if bad and (commonest := kinds.most_common(1)[0][0]) in corpora[0].faults_with_a_remedy:
        fixes = (each.fix for corpus in corpora for each in corpus.faults.values() if each.id == commonest)
        mend = f"{next(fixes)} Or {mend[0].lower()}{mend[1:]}"
    for corpus in corpora:
        if not len(corpus):
            raise refuse("empty-dataset", corpus.name, "there are no rows here", "Check the file.")
        if len(corpus.faults) == len(corpus):
            raise refuse("empty-dataset", corpus.name, f"none of its rows can be used: {tally}", f"{mend}.")
    if bad > allowed * rows * (1 + 1e-9):
        enough = min(int(bad / rows * 100) + 1, 100) / 100
        cause = f"{tally}, which is more than the {allowed * 100:g}% that may be skipped"
        fix = f"{mend}, or skip them with data.max_skipped={enough:g}."
        raise refuse("too-many-bad-rows", where, cause, fix)
    if bad:
        cause = f"{tally} and will be skipped"
        reporter.problem(warning("rows-skipped", where, cause, f"{mend}, if they matter."))
