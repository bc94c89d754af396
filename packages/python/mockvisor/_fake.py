"""One test's sandbox. The server decides everything, and this only asks it."""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mockvisor._environment import Variables
from mockvisor._errors import MockvisorError, MockvisorWarning, VerdictError
from mockvisor._function import FunctionPlayer
from mockvisor._routing import ROUTER, Destination
from mockvisor._server import Server, server_with
from mockvisor._types import Exchange, Models, Script, Tokens, ToolResult

# A script is a mapping, so its text has one of these, and a path seldom does.
LOOKS_LIKE_TEXT = re.compile(r"\n|: |^\s*\{|^\s*$")
LOOKS_LIKE_A_NAME = re.compile(r"[\w-]+")


class Mockvisor(Protocol):
    """The type of the `mockvisor` fixture."""

    def __call__(
        self,
        script: Script | None = None,
        *,
        speed: float = 1,
        allow: Sequence[str] = (),
        check_requests: bool = True,
        check_script: bool = True,
        models: Models | None = None,
    ) -> "Fake":
        """Opens a sandbox for the rest of the test. It takes what `sandbox` takes."""


@contextmanager
def sandbox(
    script: Script | None = None,
    *,
    speed: float = 1,
    allow: Sequence[str] = (),
    check_requests: bool = True,
    check_script: bool = True,
    models: Models | None = None,
) -> Iterator["Fake"]:
    """Opens a sandbox that plays the script and gets this process's requests. The block's end verifies it.

    Args:
        script: With none, the fake gives stock answers.
        speed: What scripted waits are divided by.
        allow: The ids of checks that the test breaks on purpose.
        check_requests: Whether a broken `must` check fails the test, or that no request arrived.
        check_script: Whether a step that never played fails the test.
        models: Models and advisor pairs to add, as for the command's `--models`.
    """
    __tracebackhide__ = True
    fake = Fake(script, Options(speed, allow, check_requests, check_script, models))
    ROUTER.open(fake._destination)
    try:
        yield fake
    except Exception as error:
        # The verdict often says why the block failed, but must not take the place of its error.
        if diagnosis := fake._diagnosis():
            if sys.version_info >= (3, 11):
                error.add_note(diagnosis)
            else:
                print(diagnosis, file=sys.stderr)
        raise
    else:
        fake.verify()
    finally:
        fake._close()


@dataclass(frozen=True)
class Options:
    speed: float = 1
    allow: Sequence[str] = ()
    check_requests: bool = True
    check_script: bool = True
    models: Models | None = None

    def server(self) -> Server:
        return server_with(b"" if self.models is None else _read(self.models))

    def allowed(self) -> Sequence[str]:
        return [self.allow] if isinstance(self.allow, str) else self.allow

    def verdict_query(self) -> dict[str, Any]:
        return {
            "allow": self.allowed(),
            "check_requests": "true" if self.check_requests else "false",
            "check_script": "true" if self.check_script else "false",
        }


class Fake:
    """A script with its own state and transcript."""

    base_url: str
    """What to give a client as its base URL."""
    api_key: str
    """What to give a client as its key."""

    def __init__(self, script: Script | None, options: Options, exploration: str | None = None) -> None:
        __tracebackhide__ = True
        self._options = options
        self._server = options.server()
        created = _create(self._server, script, speed=options.speed, exploration=exploration or [])
        self.base_url = created["base_url"]
        self.api_key = created["api_key"]
        environment = created["environment"]
        variables = Variables(tuple(environment["remove_prefixes"]), environment["set"])
        self._destination = Destination(self.base_url, self.api_key, variables, environment["production"])
        self._route = f"sandboxes/{created['id']}"
        self._player = FunctionPlayer(self._server, self._route, script) if callable(script) else None
        self._is_explored = bool(exploration)
        self._warned: set[str] = set()

    @property
    def env(self) -> dict[str, str]:
        """An environment for a child process: that of this process, with the SDKs pointed here."""
        variables = {**os.environ, **self._destination.variables.changes()}
        return {name: value for name, value in variables.items() if value is not None}

    def exchanges(self) -> list[Exchange]:
        """The requests so far and their responses, oldest first."""
        return list(self._get("transcript")["exchanges"])

    def tool_results(self) -> list[ToolResult]:
        """What the app has returned for each call of a tool, oldest first."""
        return list(self._get("tool_results")["tool_results"])

    def usage(self) -> dict[str, Tokens]:
        """The tokens so far, by the id of the model, the advisor included."""
        return dict(self._get("usage")["usage"])

    def advance_clock(self, seconds: float) -> None:
        """Moves the clock that caches, rate limits and batches follow. No real time passes."""
        body = json.dumps({"advance_ms": round(seconds * 1000)})
        self._server.call("POST", f"{self._route}/clock", body.encode())

    def verify(self) -> None:
        """Gives the verdict now: warns of what only warns, and raises `VerdictError` if the test must fail.

        If the script is a function that has raised an error, it raises that.
        """
        __tracebackhide__ = True
        verdict = self._verdict()
        try:
            for warning in verdict["warnings"]:
                if warning not in self._warned and not self._is_explored:
                    self._warned.add(warning)
                    warnings.warn(warning, MockvisorWarning, stacklevel=2)
        finally:
            # A warning that was turned into an error must not hide a failure.
            if self._player and self._player.errors:
                raise self._player.errors[0]
            if not verdict["passed"]:
                raise VerdictError(verdict["message"])

    def _get(self, route: str, **query: Any) -> Any:
        __tracebackhide__ = True
        return self._server.call("GET", f"{self._route}/{route}", **query)

    def _verdict(self) -> Any:
        __tracebackhide__ = True
        if self._player:
            self._player.finish_calls()
        return self._get("verdict", **self._options.verdict_query())

    def _diagnosis(self) -> str:
        """The verdict and its warnings, for a test that has failed by itself. It raises nothing."""
        try:
            verdict = self._verdict()
        except (MockvisorError, OSError) as error:
            return f"There is no verdict: {error}"
        return "\n\n".join(filter(None, [verdict["message"], *verdict["warnings"]]))

    def _close(self) -> None:
        ROUTER.close(self._destination)
        self._server.call("DELETE", self._route)


def _create(server: Server, script: Script | None, **query: Any) -> Any:
    __tracebackhide__ = True
    if script is None:
        return server.call("POST", "sandboxes", script="default", **query)
    if callable(script):
        return server.call("POST", "sandboxes", function="true", **query)
    if isinstance(script, str) and LOOKS_LIKE_A_NAME.fullmatch(script) and not os.path.isfile(script):
        return server.call("POST", "sandboxes", script=script, **query)
    try:
        return server.call("POST", "sandboxes", _read(script), **query)
    except MockvisorError as error:
        if _is_path(script):
            raise MockvisorError(f"{script}: {error}") from None
        raise


def _is_path(document: object) -> bool:
    if isinstance(document, str):
        return os.path.isfile(document) or not LOOKS_LIKE_TEXT.search(document)
    return isinstance(document, os.PathLike)


def _read(document: Any) -> bytes:
    """A script or a models file, which may be given by its path, as text or as data."""
    if _is_path(document):
        return Path(document).read_bytes()
    if isinstance(document, str):
        return document.encode()
    return json.dumps(dict(document) if isinstance(document, Mapping) else document, indent=2).encode()
