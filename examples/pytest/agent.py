"""The code under test. Nothing here knows of the fake."""

from collections.abc import Callable
from typing import Any

import anthropic

TOOLS: list[Any] = [
    {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"},
    {"name": "run_tests", "description": "Run the test suite", "input_schema": {"type": "object"}},
]


def fix_the_tests(run_tests: Callable[[], str]) -> str:
    """`run_tests` returns the suite's output, or raises `RuntimeError` if it fails."""
    client = anthropic.Anthropic()
    history: list[Any] = [{"role": "user", "content": "Fix the tests."}]
    while True:
        reply = client.beta.messages.create(
            model="claude-sonnet-5",
            max_tokens=4096,
            betas=["advisor-tool-2026-03-01"],
            tools=TOOLS,
            messages=history,
        )
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason == "tool_use":
            calls = [block.id for block in reply.content if block.type == "tool_use"]
            history.append({"role": "user", "content": [result_of(call, run_tests) for call in calls]})
        elif reply.stop_reason != "pause_turn":
            return "".join(block.text for block in reply.content if block.type == "text")


def result_of(call_id: str, tool: Callable[[], str]) -> dict[str, Any]:
    try:
        return {"type": "tool_result", "tool_use_id": call_id, "content": tool()}
    except RuntimeError as error:
        return {"type": "tool_result", "tool_use_id": call_id, "content": str(error), "is_error": True}
