"""The adapter's side of Mockvisor's protocol: greet, then answer each case with a report.

Import this before the client. From then on, whatever is printed goes to stderr.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from typing import Any, Protocol, TypeVar

ADVISOR_BETA = "advisor-tool-2026-03-01"

_harness = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


@dataclass
class Tool:
    name: str
    input_schema: dict[str, Any]
    result: str
    description: str = ""
    image: Any = None


@dataclass
class Turn:
    """One user message. The `Any` fields are in the API's own form."""

    user: str
    advisor: Any = None
    model: str | None = None
    tool_choice: Any = None
    reminder: str | None = None
    prefill: str | None = None
    compact: dict[str, int] | None = None
    documents: list[Any] = field(default_factory=list)


@dataclass
class Case:
    id: str
    base_url: str
    api_key: str
    model: str
    max_tokens: int
    max_retries: int
    timeout_ms: int
    max_requests: int
    turns: list[Turn]
    tools: list[Tool]
    stream: bool = False
    system: str | None = None
    thinking: Any = None
    server_tools: list[Any] = field(default_factory=list)
    threads: bool = True
    cache: bool = False
    continue_after_error: bool = False
    context_management: Any = None
    fallbacks: Any = None
    parameters: dict[str, Any] = field(default_factory=dict)
    betas: list[str] = field(default_factory=list)


@dataclass
class Report:
    """What the client gave its caller in one turn."""

    outcome: str = "completed"
    error: dict[str, Any] | None = None
    stop_reason: str | None = None
    text: str = ""
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    advice: list[Any] = field(default_factory=list)
    usage: list[Any] = field(default_factory=list)
    context_tokens: int | None = None
    billed: dict[str, int] | None = None
    citations: list[Any] = field(default_factory=list)
    stop_details: Any = None

    def run(self, tool: Tool, arguments: object) -> str:
        """Notes that the client ran `tool`, and returns its result."""
        self.tool_calls.append({"name": tool.name, "input": arguments})
        return tool.result


class Conversation(Protocol):
    def play(self, turn: Turn, report: Report) -> None:
        """Plays one turn and fills in its report. An exception is the turn's error."""


def serve(
    start: Callable[[Case], Conversation],
    *,
    client: str,
    package: str,
    supports: Sequence[str],
    lacks: Sequence[str] = (),
    has: Mapping[str, bool] | None = None,
    **extra: object,
) -> None:
    """Plays each case on a new conversation, until stdin closes.

    `has` says, of the features that old releases of the client go without, whether this release has them.
    """
    missing = [feature for feature, is_there in (has or {}).items() if not is_there]
    _send(
        {
            "protocol": 1,
            "client": client,
            "version": version(package),
            "supports": [feature for feature in supports if feature not in missing],
            "lacks": [*lacks, *missing],
            "too_old_for": missing,
            **extra,
        }
    )
    for line in sys.stdin.buffer:
        if line.strip():
            case = _read_case(json.loads(line))
            _send({"id": case.id, "turns": [vars(report) for report in _play(start, case)]})


def _play(start: Callable[[Case], Conversation], case: Case) -> list[Report]:
    conversation = None
    reports = []
    for turn in case.turns:
        report = Report()
        reports.append(report)
        try:
            conversation = conversation or start(case)
            conversation.play(turn, report)
        except Exception as error:
            traceback.print_exc(limit=-3)
            report.outcome, report.error = "error", _describe(error)
            if not case.continue_after_error:
                break
    if close := getattr(conversation, "close", None):
        close()
    return reports


def _describe(error: Exception) -> dict[str, Any]:
    body = getattr(error, "body", None)
    details = body.get("error") if isinstance(body, dict) else None
    return {
        "status": getattr(error, "status_code", None),
        "type": details.get("type") if isinstance(details, dict) else None,
        "message": f"{type(error).__name__}: {error}",
    }


_T = TypeVar("_T", Case, Turn, Tool)


def _known_keys(kind: type[_T], data: dict[str, Any]) -> _T:
    return kind(**{key.name: data[key.name] for key in fields(kind) if data.get(key.name) is not None})


def _read_case(data: dict[str, Any]) -> Case:
    turns = [_known_keys(Turn, turn) for turn in data["turns"]]
    tools = [_known_keys(Tool, tool) for tool in data.get("tools") or []]
    return _known_keys(Case, {**data, "turns": turns, "tools": tools})


def _send(message: dict[str, Any]) -> None:
    print(json.dumps(message), file=_harness, flush=True)
