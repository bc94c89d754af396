"""An agent loop of the kind that the vendor documents, which reminds the executor of its advisor.

Nothing here knows of the fake. Run with: mockvisor exec agent_loop.yaml -- python agent_loop.py
"""

from typing import Any

import anthropic

TOOLS: list[Any] = [
    {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"},
    {"name": "read_file", "description": "Read a file", "input_schema": {"type": "object"}},
]


def solve(client: anthropic.Anthropic, task: str) -> str:
    history: list[Any] = [{"role": "user", "content": task}]
    needs_reminder = True
    while True:
        reply = client.beta.messages.create(
            model="claude-haiku-5-5",
            max_tokens=4096,
            betas=["advisor-tool-2026-03-01"],
            tools=TOOLS,
            messages=history,
        )
        history.append({"role": "assistant", "content": reply.content})
        needs_reminder &= all(block.type != "server_tool_use" for block in reply.content)
        if reply.stop_reason == "tool_use":
            calls = [block.id for block in reply.content if block.type == "tool_use"]
            results = [
                {"type": "tool_result", "tool_use_id": call, "content": "package pool"} for call in calls
            ]
            history.append({"role": "user", "content": results})
            if needs_reminder:
                history.append({"role": "user", "content": "Ask the advisor before you settle on a design."})
                needs_reminder = False
        elif reply.stop_reason != "pause_turn":
            return "".join(block.text for block in reply.content if block.type == "text")


if __name__ == "__main__":
    print(solve(anthropic.Anthropic(), "Find the leak in the worker pool."))
