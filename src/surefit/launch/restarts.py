"""The two ways in which an attempt at a job ends, and whether another attempt follows."""

from dataclasses import dataclass, replace

from surefit.core.problems import Problem
from surefit.core.units import counted
from surefit.launch.exit_codes import FAILED

_MOST_WITHOUT_PROGRESS = 2


class JobEnded(Exception):
    """The job is over, with this exit code."""

    def __init__(self, code: int, *problems: Problem) -> None:
        self.code, self.problems = code, problems


@dataclass
class WorkerFailure(Exception):
    """This attempt is over, but another may work."""

    problem: Problem
    out_of_memory: bool = False


@dataclass
class RestartPolicy:
    allowed: int
    made: int = 0
    micro_scale: float = 1.0
    """Halved each time that memory ran out."""
    _without_progress: int = 0
    _reach: tuple[int, int] | None = None

    def grant(self, failure: WorkerFailure, reach: tuple[int, int]) -> Problem:
        """The warning that announces the next attempt, or else JobEnded. `reach` is how far this one came."""
        problem = failure.problem
        self._without_progress = self._without_progress + 1 if reach == self._reach else 0
        self._reach = reach
        if self.made == self.allowed or self._without_progress >= _MOST_WITHOUT_PROGRESS:
            reason = "got no further" if self.made < self.allowed else "are all that launch.restarts allows"
            cause = f"{counted(self.made, 'restart')} {reason}, so the job gives up"
            fix = "Remove the cause above, then run the same command."
            gave_up = [Problem("restarts-exhausted", "the job", cause, fix)] if self.made else []
            raise JobEnded(FAILED, problem, *gave_up)
        self.made += 1
        self.micro_scale /= 2 if failure.out_of_memory else 1
        action = f"Restarting from the last checkpoint ({self.made} of {self.allowed})"
        action += ", with smaller micro-batches." if failure.out_of_memory else "."
        return replace(problem, fix=f"{action} {problem.fix}").as_warning()
