"""A Python process that exchanges messages with this one over its pipes, and ends when this one does.

Linux and Windows end even a child too stuck to notice. On macOS it can only leave when its pipe closes.
"""

import ctypes
import functools
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from surefit.launch.wire import Message, Outbox, encode, in_background, messages_from

_PR_SET_PDEATHSIG = 1
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101


class ChildProcess(subprocess.Popen[bytes]):
    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, module: str, argument: str, environment: Mapping[str, str], stderr: int) -> None:
        super().__init__(
            # -P keeps a `random.py` in the user's folder from being imported.
            [sys.executable, "-P", "-m", module, argument],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if sys.platform == "win32":
            kernel, job = _job_object()
            if process := kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self.pid):
                kernel.AssignProcessToJobObject(ctypes.c_void_p(job), ctypes.c_void_p(process))
                kernel.CloseHandle(ctypes.c_void_p(process))
        self._outbox = Outbox(self._write)
        self.send = self._outbox.send

    def reap(self, timeout: float) -> None:
        # A process inside a stuck driver or a dead network mount cannot be killed.
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout)
        self._outbox.close()
        with suppress(OSError):
            self.stdin.close()

    def ending(self) -> str:
        """Waits for the process, and says how it ended."""
        code = self.wait()
        return f"the process ended with {f'signal {-code}' if code < 0 else exit_code_text(code)}"

    def _write(self, data: bytes) -> None:
        self.stdin.write(data)
        self.stdin.flush()

    def messages(self) -> Iterator[Message]:
        with self.stdout as stream:
            # Anything before the child's NUL marker came from Python's start-up hooks.
            while (line := stream.readline()) and not line.endswith(b"\0\n"):
                pass
            yield from messages_from(stream)


class Channel:
    """The child's end of its pipes."""

    def __init__(self) -> None:
        if sys.platform == "linux":  # Die with the parent.
            with suppress(OSError, AttributeError):
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        # Take the pipes away from the standard streams: libraries print to one, and on Windows
        # loading a DLL can block for as long as a thread is reading the other.
        self._commands = os.fdopen(os.dup(0), "rb")
        self._messages = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._messages.write(b"\0\n")
        self._lock = threading.Lock()
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.stop_requested = False
        self.terminated = False
        in_background(self._listen)

    def send(self, message: Message) -> None:
        try:
            with self._lock:
                self._messages.write(encode(message))
                self._messages.flush()
        except OSError:
            os._exit(1)

    def receive(self, kind: str) -> Message:
        while (message := self._replies.get())["event"] != kind:
            pass
        return message

    def flush_events(self) -> None:
        self.send({"event": "flush"})
        self.receive("flushed")

    def meet(self, store: tuple[str, int] | None) -> tuple[str, int]:
        self.send({"event": "ready", "store": store})
        host, port = self.receive("store")["store"]
        return host, port

    def _listen(self) -> None:
        for message in messages_from(self._commands):
            if message["event"] == "stop":
                self.stop_requested = True
            else:
                self._replies.put(message)
        os._exit(1)  # The supervisor is gone.


def exit_code_text(code: int) -> str:
    return f"exit code {code:#x}" if code > 255 else f"exit code {code}"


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
