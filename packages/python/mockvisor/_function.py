"""A function as the script: fetches the requests that wait for steps, and posts what the function returns."""

import asyncio
import inspect
import json
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

from mockvisor._errors import MockvisorError
from mockvisor._server import Server
from mockvisor._types import ScriptFunction

POLL_MS = 20_000
GRACE_SECONDS = 5


class FunctionPlayer:
    """Calls the function for each request, in a thread of its own, until the sandbox is deleted."""

    def __init__(self, server: Server, route: str, function: ScriptFunction) -> None:
        self.errors: list[BaseException] = []
        self._server = server
        self._route = f"{route}/waiting"
        self._function = function
        self._calls: set[threading.Thread] = set()
        threading.Thread(target=self._poll, daemon=True).start()

    def finish_calls(self) -> None:
        """A call may still run after its client gave up. This waits a while, so that its error is seen."""
        deadline = time.monotonic() + GRACE_SECONDS
        for call in self._calls - {threading.current_thread()}:
            call.join(deadline - time.monotonic())

    def _poll(self) -> None:
        after = 0
        with suppress(MockvisorError, OSError):  # The sandbox or the server is gone.
            while True:
                for waiting in self._server.call("GET", self._route, after=after, wait_ms=POLL_MS)["waiting"]:
                    after = max(after, waiting["number"])
                    threading.Thread(target=self._answer, args=[waiting], daemon=True).start()

    def _answer(self, waiting: Any) -> None:
        self._calls.add(threading.current_thread())
        try:
            steps = self._function(waiting["request"])
            if inspect.iscoroutine(steps):
                steps = asyncio.run(steps)
            answer = json.dumps({"steps": steps}, allow_nan=False)
        except BaseException as error:  # `pytest.fail` raises no `Exception`.
            self.errors.append(error)
            answer = json.dumps({"error": "".join(traceback.format_exception(error))})
        # A bad step, or an answer that comes too late, is in the verdict already.
        with suppress(MockvisorError, OSError):
            self._server.call("POST", f"{self._route}/{waiting['number']}", answer.encode())
        self._calls.discard(threading.current_thread())
