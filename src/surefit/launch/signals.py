"""Turning Ctrl-C, SIGTERM and a closed terminal into a request to save and stop."""

import ctypes
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from surefit.launch.exit_codes import HUNG_UP, INTERRUPTED, TERMINATED
from surefit.launch.wire import Inbox

_EXIT_CODES = {"SIGHUP": HUNG_UP, "SIGINT": INTERRUPTED, "SIGBREAK": INTERRUPTED, "SIGTERM": TERMINATED}
_CTRL_CLOSE_EVENT = 2


@contextmanager
def signals_into(inbox: Inbox) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # Python gives signals to the main thread only. `surefit stop` still works.
        return
    with ExitStack() as restore:
        for name, code in _EXIT_CODES.items():
            number = getattr(signal, name, None)
            # nohup asks for the run to go on by ignoring SIGHUP.
            if number is not None and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):
                request = {"event": "signal", "code": code, "name": name}
                previous = signal.signal(number, lambda *_, request=request: inbox.put(dict(request)))
                restore.callback(signal.signal, number, signal.SIG_DFL if previous is None else previous)
        if sys.platform == "win32":

            @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
            def handler(event: int) -> int:
                """Windows ends the process when this returns, or after about five seconds."""
                if event == _CTRL_CLOSE_EVENT:
                    inbox.put({"event": "signal", "code": HUNG_UP, "name": "a closed window"})
                    time.sleep(60)
                return 0

            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
            restore.callback(ctypes.windll.kernel32.SetConsoleCtrlHandler, handler, False)
        yield
