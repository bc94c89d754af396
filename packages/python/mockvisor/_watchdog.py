"""Stops a test that does not end, by raising an error in it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

REPEAT_SECONDS = 1


class Overdue(BaseException):
    """It is no `Exception`, so that the app's own error handling lets it through."""


class Watchdog:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self.has_fired = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """It needs a signal, so it does nothing on Windows or outside the main thread."""
        thread = threading.current_thread()
        if self.seconds is None or thread is not threading.main_thread() or not hasattr(signal, "SIGALRM"):
            yield
            return
        ended = threading.Event()
        previous = signal.getsignal(signal.SIGALRM)

        def on_signal(number: int, frame: Any) -> None:
            if self.has_fired and not ended.is_set():
                raise Overdue
            # The signal may come from the timer of another tool, such as pytest-timeout.
            if not self.has_fired and callable(previous):
                previous(number, frame)

        def watch() -> None:
            seconds = self.seconds
            # The signal is repeated, since the code that cleans up after the first one may hang too.
            while not ended.wait(seconds):
                if signal.getsignal(signal.SIGALRM) is on_signal and thread.ident:
                    self.has_fired = True
                    signal.pthread_kill(thread.ident, signal.SIGALRM)
                seconds = REPEAT_SECONDS

        watcher = threading.Thread(target=watch, daemon=True)
        signal.signal(signal.SIGALRM, on_signal)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)
