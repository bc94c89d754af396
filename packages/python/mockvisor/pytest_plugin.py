"""The `mockvisor` fixture and `--mockvisor-explore`. pytest finds them through the package's entry point."""

import os
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from mockvisor._errors import MockvisorWarning, VerdictError
from mockvisor._exploration import UNDER_WAY, Exploration, Explored
from mockvisor._fake import Fake, Mockvisor, Options
from mockvisor._routing import ROUTER
from mockvisor._types import Script

_FAKES = pytest.StashKey[list[Fake]]()
_WANTS_VERDICT = pytest.StashKey[bool]()
_EXPLORED = pytest.StashKey[Explored]()
_OPT_OUT = "mockvisor_no_explore"
_RUNS = "mockvisor_runs"


@pytest.fixture
def mockvisor(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Mockvisor]:
    """`fake = mockvisor(script)` sends this test's requests for the API to a fake that plays the script.

    The test fails at teardown if its requests broke a `must` check, or a scripted step never played.
    """
    __tracebackhide__ = True
    fakes = request.node.stash[_FAKES] = list[Fake]()
    request.node.stash[_WANTS_VERDICT] = False
    exploration = request.node.stash.get(UNDER_WAY, None)
    closing = ExitStack()

    def start(script: Script | None = None, **named: Any) -> Fake:
        __tracebackhide__ = True
        options = Options(**named)
        fake = Fake(script, options, exploration.join(options) if exploration else None)
        for name in fake._destination.variables.changes():
            _restore_last(name, monkeypatch)
        fake._destination.replaces += [earlier._destination for earlier in fakes]
        ROUTER.open(fake._destination)
        closing.callback(fake._close)
        fakes.append(fake)
        return fake

    with closing:
        yield start
        if request.node.stash[_WANTS_VERDICT]:
            _verify(fakes)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Adds the findings to the report of a failed test, since they often say why it failed."""
    report: pytest.TestReport = (yield).get_result()
    if report.when != "call" or _FAKES not in item.stash:
        return
    # The exploration judges the runs that it varies.
    if UNDER_WAY in item.stash and not item.stash[UNDER_WAY].is_clean_run:
        return
    # A test that failed or was skipped gets no further verdict, since it could not finish its script.
    item.stash[_WANTS_VERDICT] = report.passed
    if report.failed and (diagnoses := list(filter(None, map(Fake._diagnosis, item.stash[_FAKES])))):
        report.sections.append(("mockvisor", "\n\n".join(diagnoses)))


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("mockvisor").addoption
    add("--mockvisor-explore", action="store_true", help="run tests under the variations of their scripts")
    add("--mockvisor-only", action="append", default=[], metavar="GLOB", help="try only these variations")
    add(
        "--mockvisor-call",
        action="append",
        default=[],
        metavar="TOOL",
        help="allow made-up calls of this tool",
    )
    add("--mockvisor-timeout", type=float, metavar="SECONDS", help="stop a varied run after this long")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_OPT_OUT}: --mockvisor-explore runs this test only once, as it is")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> None:
    """Explores the test. pytest then runs it as usual, and that run is the one that it reports."""
    option = item.config.option
    if (
        option.mockvisor_explore
        and not (option.setuponly or item.get_closest_marker(_OPT_OUT))
        and isinstance(item, pytest.Function)
        and "mockvisor" in item.fixturenames
    ):
        exploration = Exploration(option.mockvisor_only, option.mockvisor_call, option.mockvisor_timeout)
        item.stash[_EXPLORED] = exploration.run(item)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Follows the body of a test that has passed, and fails it with what its exploration found."""
    if explored := item.stash.get(_EXPLORED, None):
        item.user_properties.append((_RUNS, explored.runs))
        if explored.failure:
            pytest.fail("\n\n".join([explored.failure, *explored.warnings]), pytrace=False)
        for warning in explored.warnings:
            warnings.warn(warning, MockvisorWarning, stacklevel=1)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if config.option.mockvisor_explore:
        reports = [one for outcome in ("passed", "failed") for one in terminalreporter.getreports(outcome)]
        runs = [count for report in reports if (count := dict(report.user_properties).get(_RUNS))]
        terminalreporter.write_line(f"mockvisor: tests explored: {len(runs)}, runs: {sum(runs)}")


def _verify(fakes: list[Fake]) -> None:
    __tracebackhide__ = True
    problems = []
    for fake in fakes:
        try:
            fake.verify()
        except VerdictError as error:
            problems.append(str(error))
    if problems:
        pytest.fail("\n\n".join(problems), pytrace=False)


def _restore_last(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    """Has `monkeypatch` save the value now. If it saved ours later, it would restore ours at the end."""
    was_set = name in os.environ
    monkeypatch.setenv(name, os.environ.get(name, ""))
    if not was_set:
        monkeypatch.delenv(name)
