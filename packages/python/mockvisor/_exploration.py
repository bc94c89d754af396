"""Runs one pytest test again and again, while the server varies its sandboxes and judges each run."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pytest

from mockvisor._errors import MockvisorError
from mockvisor._fake import Options
from mockvisor._server import Server
from mockvisor._watchdog import Watchdog

UNDER_WAY = pytest.StashKey["Exploration"]()
LONGEST_ERROR = 10_000


@dataclass(frozen=True)
class Explored:
    runs: int = 0
    failure: str = ""
    warnings: Sequence[str] = ()


class Exploration:
    """It is made on the server along with the test's first sandbox, whose options choose the server."""

    def __init__(self, only: Sequence[str], call: Sequence[str], timeout: float | None) -> None:
        self.is_clean_run = True
        self._settings = {"only": only, "call": call}
        self._timeout = timeout
        self._server: Server | None = None
        self._id = ""
        self._options: list[Options] = []

    def join(self, options: Options) -> str:
        """Returns the id that makes a new sandbox a part of the current run."""
        if not self._server:
            server = options.server()
            self._id = server.call("POST", "explorations", None, **self._settings)["id"]
            self._server = server
        self._options.append(options)
        return self._id

    def run(self, item: pytest.Function) -> Explored:
        item.stash[UNDER_WAY] = self
        try:
            return self._run_all(item)
        except (MockvisorError, OSError) as error:  # From a hook, it would end the whole session.
            return Explored(failure=f"The test could not be explored: {error}")
        finally:
            del item.stash[UNDER_WAY]
            if self._server:
                with suppress(MockvisorError, OSError):
                    self._server.call("DELETE", f"explorations/{self._id}")

    def _run_all(self, item: pytest.Function) -> Explored:
        if error := _run_quietly(item, Watchdog(None)):
            return Explored(failure=f"The test was not explored, since it failed with no variation: {error}")
        if not self._server:
            return Explored()
        self.is_clean_run = False
        answer = self._report(self._server, error=None)
        while not answer["done"]:
            seconds = self._timeout or answer["timeout_ms"] / 1000
            watchdog = Watchdog(seconds)
            error = _run_quietly(item, watchdog)
            stopped_after_ms = round(seconds * 1000) if watchdog.has_fired else None
            answer = self._report(self._server, error=error, stopped_after_ms=stopped_after_ms)
        return Explored(answer["runs"], "" if answer["passed"] else answer["message"], answer["warnings"])

    def _report(self, server: Server, **ending: Any) -> Any:
        together = Options(
            allow=sorted({check for options in self._options for check in options.allowed()}),
            check_requests=all(options.check_requests for options in self._options),
            check_script=all(options.check_script for options in self._options),
        )
        self._options.clear()
        body = json.dumps(ending).encode()
        return server.call("POST", f"explorations/{self._id}/runs", body, **together.verdict_query())


def _run_quietly(item: pytest.Function, watchdog: Watchdog) -> str | None:
    """Runs the test with fresh fixtures, and reports nothing to pytest. Returns its first error."""
    hooks = item.ihook
    errors = []

    def run_phase(phase: Any, hook: Any, **arguments: Any) -> bool:
        stoppers = (pytest.exit.Exception, KeyboardInterrupt)
        call = pytest.CallInfo.from_call(lambda: hook(item=item, **arguments), phase, reraise=stoppers)
        # Fixtures such as `tmp_path` learn from this hook how the test went.
        report = hooks.pytest_runtest_makereport(item=item, call=call)
        if not report.passed:
            errors.append(call.excinfo.exconly() if call.excinfo else report.longreprtext)
        return bool(report.passed)

    def call_watched(item: pytest.Function) -> None:
        with watchdog.watching():
            hooks.pytest_runtest_call(item=item)

    if run_phase("setup", hooks.pytest_runtest_setup):
        run_phase("call", call_watched)
    # With its parent as what runs next, only the test's own fixtures are torn down.
    run_phase("teardown", hooks.pytest_runtest_teardown, nextitem=item.parent)
    # pytest has no public way to forget the fixtures' values and the captured output.
    item._initrequest()
    item._report_sections.clear()
    return errors[0][:LONGEST_ERROR] if errors else None
