"""The `mockvisor` fixture. pytest finds it through the package's entry point."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from mockvisor._errors import VerdictError
from mockvisor._fake import Fake, Mockvisor, Options
from mockvisor._routing import ROUTER
from mockvisor._types import Script

_FAKES = pytest.StashKey[list[Fake]]()
_WANTS_VERDICT = pytest.StashKey[bool]()


@pytest.fixture
def mockvisor(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Mockvisor]:
    """`fake = mockvisor(script)` sends this test's requests for the API to a fake that plays the script.

    The test fails at teardown if its requests broke a `must` check, or a scripted step never played.
    """
    __tracebackhide__ = True
    fakes = request.node.stash[_FAKES] = list[Fake]()
    request.node.stash[_WANTS_VERDICT] = False
    closing = ExitStack()

    def start(script: Script | None = None, **named: Any) -> Fake:
        __tracebackhide__ = True
        options = Options(**named)
        fake = Fake(script, options)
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
    # A test that failed or was skipped has its verdict, and had no chance to play its script.
    item.stash[_WANTS_VERDICT] = report.passed
    if report.failed and (diagnoses := list(filter(None, map(Fake._diagnosis, item.stash[_FAKES])))):
        report.sections.append(("mockvisor", "\n\n".join(diagnoses)))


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
    """Has `monkeypatch` note a variable's value. If the test patched it later, it would put ours back."""
    was_set = name in os.environ
    monkeypatch.setenv(name, os.environ.get(name, ""))
    if not was_set:
        monkeypatch.delenv(name)
