"""The shapes of what a test gives the fake, and gets back."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

Steps = Sequence[Mapping[str, Any] | str]

ScriptFunction = Callable[[Any], Steps | Awaitable[Steps]]
"""Takes the body of a request, and returns the steps to play."""

Script = Mapping[str, Any] | str | os.PathLike[str] | ScriptFunction
"""A script as data, as YAML or JSON text, as a file's path, as a built-in one's name, or as a function."""

Models = Mapping[str, Any] | str | os.PathLike[str]
"""The path of a models file, or the same as data or as text."""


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


class ToolResult(TypedDict):
    """A call of a tool, and what the app returned for it."""

    name: str
    input: Any
    content: Any
    is_error: bool


class Tokens(TypedDict):
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
