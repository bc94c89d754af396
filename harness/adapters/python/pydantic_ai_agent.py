"""Pydantic AI, on its agent."""

import asyncio
from collections.abc import AsyncIterable
from importlib.util import find_spec
from typing import Any

from protocol import Case, Report, Tool, Turn, serve

import pydantic_ai
from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient
from pydantic_ai import Agent, RunContext, capture_run_messages
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.usage import RunUsage, UsageLimits

HAS_NATIVE_TOOLS = find_spec("pydantic_ai.native_tools") is not None
HAS_CACHING = "cache" in AnthropicModelSettings.__annotations__
HAS_CONTEXT_SIZE = hasattr(RunContext, "context_window_used")
HAS_ENQUEUE = hasattr(RunContext, "enqueue")

# The connection pool belongs to one event loop, so every case runs on the same one.
LOOP = asyncio.new_event_loop()
HTTP = DefaultAsyncHttpxClient()


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        client = AsyncAnthropic(
            base_url=case.base_url, api_key=case.api_key, max_retries=case.max_retries, http_client=HTTP
        )
        self.provider = AnthropicProvider(anthropic_client=client)
        self.settings = AnthropicModelSettings(max_tokens=case.max_tokens, timeout=case.timeout_ms / 1000)
        if case.thinking:
            self.settings["anthropic_thinking"] = case.thinking
        if case.cache:
            self.settings["cache"] = True
        self.history: list[ModelMessage] = []

    def play(self, turn: Turn, report: Report) -> None:
        case = self.case
        model = AnthropicModel(turn.model or case.model, provider=self.provider)
        native = [capability(tool) for tool in [*case.server_tools, turn.advisor] if tool]
        options: dict[str, Any] = {"capabilities": native} if native else {}
        tools = [runnable(tool, turn, report) for tool in case.tools]
        agent = Agent(model, instructions=case.system, tools=tools, model_settings=self.settings, **options)

        @agent.output_validator
        def note_context_size(context: RunContext[object], output: str) -> str:
            if HAS_CONTEXT_SIZE and context.context_window_used and model.context_window:
                report.context_tokens = round(context.context_window_used * model.context_window)
            return output

        usage = RunUsage()
        run = agent.run(
            turn.user,
            message_history=self.history,
            usage=usage,
            usage_limits=UsageLimits(request_limit=case.max_requests),
            event_stream_handler=drain if case.stream else None,
        )
        # Unlike the result, this also holds the history of a run that failed.
        with capture_run_messages() as self.history:
            result = LOOP.run_until_complete(run)
        for message in result.new_messages():
            if isinstance(message, ModelResponse):
                record(message, report)
        report.billed = billed(usage)


def capability(definition: dict[str, Any]) -> object:
    """Pydantic AI has a class for each server tool, and picks the tool's version itself."""
    # Imported late, since old releases go without.
    from pydantic_ai.capabilities import NativeTool
    from pydantic_ai.native_tools import NATIVE_TOOL_TYPES

    # It places cache marks by a setting of its own, and never on a tool that the caller picks.
    options = {
        key: value for key, value in definition.items() if key not in ("type", "name", "cache_control")
    }
    if options.get("caching"):
        options["caching"] = options["caching"].get("ttl", "5m")
    return NativeTool(NATIVE_TOOL_TYPES[definition["name"]](**options))


def runnable(tool: Tool, turn: Turn, report: Report) -> pydantic_ai.Tool[object]:
    async def run(context: RunContext[object], /, **arguments: object) -> str:
        if turn.reminder and not has_pending_call(context.messages[-1]):
            context.enqueue(turn.reminder)
            turn.reminder = None
        return report.run(tool, arguments)

    return pydantic_ai.Tool.from_schema(run, tool.name, tool.description, tool.input_schema, takes_ctx=True)


def has_pending_call(message: ModelMessage) -> bool:
    answered = {part.tool_call_id for part in message.parts if part.part_kind == "builtin-tool-return"}
    calls = {part.tool_call_id for part in message.parts if part.part_kind == "builtin-tool-call"}
    return not calls <= answered


async def drain(_context: RunContext[object], events: AsyncIterable[object]) -> None:
    """An agent streams when it has a handler for the events."""
    async for _ in events:
        pass


def record(response: ModelResponse, report: Report) -> None:
    report.stop_reason = (response.provider_details or {}).get("finish_reason")
    for part in response.parts:
        if part.part_kind == "text":
            report.text += part.content
        elif part.part_kind == "builtin-tool-return" and part.tool_name == "advisor":
            report.advice.append(part.content)


def billed(usage: RunUsage) -> dict[str, int]:
    """The advisor's totals are kept apart from the executor's, as they have another price."""
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return {
        "input_tokens": usage.input_tokens + sum(usage.details.get(f"advisor_{key}", 0) for key in inputs),
        "output_tokens": usage.output_tokens + usage.details.get("advisor_output_tokens", 0),
    }


if __name__ == "__main__":
    serve(
        Conversation,
        client="pydantic-ai",
        package="pydantic-ai-slim",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "advice", "server_tools", "max_requests"),
            *("model_per_turn", "continue_after_error", "billing", "cache_marks", "context_size", "reminder"),
        ],
        lacks_options=["allowed_callers"],
        has={
            "advisor": hasattr(pydantic_ai, "AdvisorTool"),
            "server_tools": HAS_NATIVE_TOOLS,
            "cache_marks": HAS_CACHING,
            "context_size": HAS_CONTEXT_SIZE,
            "reminder": HAS_ENQUEUE,
        },
    )
