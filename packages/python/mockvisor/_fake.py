"""One test's sandbox. The server decides everything, and this only asks it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypedDict
from urllib.parse import urlencode

from mockvisor._server import MockvisorError, Server

Script = Mapping[str, Any] | str | os.PathLike[str]
"""A script as data, as YAML or JSON text, or as the path of a file, or the name of a built-in one."""

# A script is a mapping, so its text has one of these, and a path seldom does.
LOOKS_LIKE_TEXT = re.compile(r"\n|: |^\s*\{|^\s*$")
LOOKS_LIKE_A_NAME = re.compile(r"[\w-]+")


class Request(TypedDict):
    method: str
    path: str
    headers: dict[str, str]
    body: Any


class Response(TypedDict):
    status: int
    headers: dict[str, str]
    body: Any


class Exchange(TypedDict):
    """A request and its response. The response's `body` is whole even if it was streamed."""

    number: int
    request: Request
    response: Response
    notes: list[str]
    rule: str | None


class Fake:
    """A script with its own state and transcript."""

    base_url: str
    """What to give a client as its base URL."""
    api_key: str
    """What to give a client as its key."""

    def __init__(self, server: Server, script: Script | None, speed: float, verdict_query: str) -> None:
        __tracebackhide__ = True
        created = _create(server, script, speed)
        self.base_url = created["base_url"]
        self.api_key = created["api_key"]
        self._removed_prefixes: tuple[str, ...] = tuple(created["environment"]["remove_prefixes"])
        self._variables: dict[str, str] = created["environment"]["set"]
        self._server = server
        self._route = f"sandboxes/{created['id']}"
        self._verdict_query = verdict_query

    def exchanges(self) -> list[Exchange]:
        """The requests so far and their responses, oldest first."""
        exchanges: list[Exchange] = self._server.call("GET", f"{self._route}/transcript")["exchanges"]
        return exchanges

    def advance_clock(self, seconds: float) -> None:
        """Moves the clock that caches, rate limits and batches follow. No real time passes."""
        body = json.dumps({"advance_ms": round(seconds * 1000)})
        self._server.call("POST", f"{self._route}/clock", body.encode())

    def _problems(self) -> str:
        """Why the test should fail. Empty if it should not."""
        message: str = self._server.call("GET", f"{self._route}/verdict?{self._verdict_query}")["message"]
        return message

    def _delete(self) -> None:
        self._server.call("DELETE", self._route)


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
    ) -> Fake:
        """Makes a sandbox that plays the script, and points the SDKs' environment variables at it.

        Args:
            script: With none, the fake gives stock answers.
            speed: What scripted waits are divided by.
            allow: The ids of checks that the test breaks on purpose.
            check_requests: Whether a broken `must` check fails the test.
            check_script: Whether a step that never played fails the test.
        """


def _create(server: Server, script: Script | None, speed: float) -> Any:
    __tracebackhide__ = True

    def post(body: bytes, **query: str) -> Any:
        __tracebackhide__ = True
        return server.call("POST", f"sandboxes?{urlencode({'speed': speed, **query})}", body)

    if script is None:
        return post(b"", script="default")
    if isinstance(script, Mapping):
        return post(json.dumps(dict(script), indent=2).encode())
    if isinstance(script, str) and not os.path.isfile(script):
        if LOOKS_LIKE_TEXT.search(script):
            return post(script.encode())
        if LOOKS_LIKE_A_NAME.fullmatch(script):
            return post(b"", script=script)
    try:
        return post(Path(script).read_bytes())
    except MockvisorError as error:
        raise MockvisorError(f"{os.fspath(script)}: {error}") from None
