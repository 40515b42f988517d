"""Having the system end a worker when its supervisor dies, even a worker too stuck to notice.

A worker also leaves by itself when its pipe closes, which is all that macOS offers.
"""

import ctypes
import functools
import signal
import sys
from contextlib import suppress
from typing import Any

_PR_SET_PDEATHSIG = 1
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101


def die_with_parent() -> None:
    """Called in the worker."""
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def tie_to_this_process(pid: int) -> None:
    """Called in the supervisor."""
    if sys.platform == "win32":
        kernel, job = _job_object()
        if process := kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid):
            kernel.AssignProcessToJobObject(ctypes.c_void_p(job), ctypes.c_void_p(process))
            kernel.CloseHandle(ctypes.c_void_p(process))


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64-bit Windows, of which only LimitFlags is set."""

    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", ctypes.c_uint32), ("rest", ctypes.c_uint8 * 124))


@functools.cache
def _job_object() -> tuple[Any, int]:
    """Never closed: Windows closes it when this process ends, and that ends its members."""
    kernel = vars(ctypes)["WinDLL"]("kernel32")
    kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
    job = kernel.CreateJobObjectW(None, None)
    limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
    kernel.SetInformationJobObject(
        ctypes.c_void_p(job), _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
    )
    return kernel, job
