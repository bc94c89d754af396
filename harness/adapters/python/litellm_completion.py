"""LiteLLM's `completion`. It has no loop of its own, so this runs the documented one."""

import json
import os
from typing import Any

from protocol import Case, Report, Tool, Turn, serve

# Otherwise LiteLLM downloads these tables.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

import litellm

CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
# The finish reasons that stand for just one of the API's stop reasons.
STOP_REASONS = {"tool_calls": "tool_use", "content_filter": "refusal"}


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.history: list[Any] = [{"role": "system", "content": case.system}] if case.system else []

    def play(self, turn: Turn, report: Report) -> None:
        self.history.append({"role": "user", "content": turn.user})
        if turn.prefill is not None:
            self.history.append({"role": "assistant", "content": turn.prefill})
        tools = {tool.name: tool for tool in self.case.tools}
        report.billed = {"input_tokens": 0, "output_tokens": 0}

        for request in range(self.case.max_requests):
            response = self.complete(turn, turn.tool_choice if request == 0 else None)
            choice = response.choices[0]
            self.history.append(choice.message)
            record(choice, report)
            report.billed["input_tokens"] += response.usage.prompt_tokens
            report.billed["output_tokens"] += response.usage.completion_tokens

            if choice.finish_reason == "tool_calls":
                # The server's own calls are listed too, and are not ours to answer.
                calls = [call for call in choice.message.tool_calls or [] if call.function.name in tools]
                for call in calls:
                    result = report.run(tools[call.function.name], json.loads(call.function.arguments))
                    self.history.append({"role": "tool", "tool_call_id": call.id, "content": result})
                if not calls:
                    return
            elif report.stop_reason != "pause_turn":
                return

    def complete(self, turn: Turn, tool_choice: Any) -> Any:
        case = self.case
        tools = [function(tool) for tool in case.tools] + case.server_tools
        params = {
            "tools": [*tools, turn.advisor] if turn.advisor else tools,
            "tool_choice": tool_choice and openai_tool_choice(tool_choice),
            "thinking": case.thinking,
            "cache_control_injection_points": case.cache and CACHE_POINTS,
            "stream_options": case.stream and {"include_usage": True},
        }
        response = litellm.completion(
            model=f"anthropic/{turn.model or case.model}",
            messages=self.history,
            api_base=case.base_url,
            api_key=case.api_key,
            max_tokens=case.max_tokens,
            stream=case.stream,
            num_retries=case.max_retries,
            timeout=case.timeout_ms / 1000,
            **{name: value for name, value in params.items() if value},
        )
        return litellm.stream_chunk_builder(list(response)) if case.stream else response


def function(tool: Tool) -> dict[str, Any]:
    definition = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": definition}


def openai_tool_choice(choice: dict[str, Any]) -> object:
    if choice["type"] == "tool":
        return {"type": "function", "function": {"name": choice["name"]}}
    return "required" if choice["type"] == "any" else choice["type"]


def record(choice: Any, report: Report) -> None:
    extras = choice.message.provider_specific_fields or {}
    native = (getattr(choice, "provider_specific_fields", None) or {}) | extras
    kept = native.get("stop_reason") or native.get("native_finish_reason")
    report.stop_reason = kept or STOP_REASONS.get(choice.finish_reason)
    report.text += choice.message.content or ""
    for block in extras.get("tool_results") or []:
        if block["type"] == "advisor_tool_result":
            report.advice.append(block["content"])


if __name__ == "__main__":
    serve(
        Conversation,
        client="litellm",
        package="litellm",
        loop="vendor",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "advice", "server_tools"),
            *("model_per_turn", "tool_choice", "prefill", "cache_marks", "billing", "max_requests"),
        ],
    )
