"""The `mockvisor` fixture. pytest finds it through the package's entry point."""

import os
from collections.abc import Generator, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

import pytest

from mockvisor._fake import Fake, Mockvisor, Script
from mockvisor._server import Server

_FAKES = pytest.StashKey[list[Fake]]()
_HAS_PASSED = pytest.StashKey[bool]()


@pytest.fixture(scope="session")
def _mockvisor_server() -> Iterator[Server]:
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def mockvisor(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, _mockvisor_server: Server
) -> Iterator[Mockvisor]:
    """`fake = mockvisor(script)` points the Anthropic SDKs at a fake that plays the script.

    The test fails at teardown if its requests broke a `must` check, or a scripted step never played.
    """
    fakes = request.node.stash[_FAKES] = list[Fake]()

    def start(
        script: Script | None = None,
        *,
        speed: float = 1,
        allow: Sequence[str] = (),
        check_requests: bool = True,
        check_script: bool = True,
    ) -> Fake:
        __tracebackhide__ = True
        query = {
            "allow": allow,
            "check_requests": "true" if check_requests else "false",
            "check_script": "true" if check_script else "false",
        }
        _mockvisor_server.start()
        fake = Fake(_mockvisor_server, script, speed, urlencode(query, doseq=True))
        fakes.append(fake)
        _point_at(fake, monkeypatch)
        return fake

    yield start

    try:
        # A test that failed or was skipped has its verdict, and had no chance to play its script.
        problems = _problems(fakes) if request.node.stash.get(_HAS_PASSED, False) else ""
    finally:
        for fake in fakes:
            fake._delete()
    if problems:
        pytest.fail(problems, pytrace=False)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Adds the findings to the report of a failed test, since they often say why it failed."""
    report: pytest.TestReport = (yield).get_result()
    if report.when != "call" or _FAKES not in item.stash:
        return
    item.stash[_HAS_PASSED] = report.passed
    if report.failed:
        try:
            problems = _problems(item.stash[_FAKES])
        except Exception as error:  # An error in a hook would end the whole run.
            problems = f"There is no verdict: {error}"
        if problems:
            report.sections.append(("mockvisor", problems))


def _problems(fakes: list[Fake]) -> str:
    return "\n\n".join(filter(None, (fake._problems() for fake in fakes)))


def _point_at(fake: Fake, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if name.upper().startswith(fake._removed_prefixes):
            monkeypatch.delenv(name)
    for name, value in fake._variables.items():
        monkeypatch.setenv(name, value)
    # A proxy would otherwise be asked for the fake.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, f"{direct},127.0.0.1" if direct else "127.0.0.1")
