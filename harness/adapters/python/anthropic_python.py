"""Anthropic's Python SDK, on its tool runner and stream helper."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from protocol import ADVISOR_BETA, Case, Report, Tool, Turn, serve

import anthropic
from anthropic import Anthropic, DefaultHttpxClient

if TYPE_CHECKING:
    from anthropic.lib.tools import BetaFunctionTool
    from anthropic.types.beta import BetaMessage, BetaMessageParam


def has(path: str) -> bool:
    """Whether this release has a name, such as `types.Message`."""
    try:
        resolve_name(f"anthropic.{path}")
    except (ImportError, AttributeError):
        return False
    return True


HAS_RUNNER = has("beta_tool")
HAS_THREADS = has("resources.beta.Messages.thread")
HTTP = DefaultHttpxClient()


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.client = Anthropic(
            base_url=case.base_url,
            api_key=case.api_key,
            max_retries=case.max_retries,
            timeout=case.timeout_ms / 1000,
            http_client=HTTP,
        )
        self.history: list[BetaMessageParam] = []
        self.betas: list[str] = []

    def play(self, turn: Turn, report: Report) -> None:
        documented: Any = [*turn.documents, {"type": "text", "text": turn.user}]
        self.history.append({"role": "user", "content": documented if turn.documents else turn.user})
        if turn.prefill is not None:
            self.history.append({"role": "assistant", "content": turn.prefill})
        if turn.advisor:
            # The SDK leaves betas to its caller, whom the docs tell to keep this one after the tool is gone.
            self.betas = [ADVISOR_BETA]
        if HAS_RUNNER:
            self.play_on_runner(turn, report)
        else:
            self.play_documented_loop(turn, report)

    def play_on_runner(self, turn: Turn, report: Report) -> None:
        tools = [runnable(tool, report) for tool in self.case.tools]
        params = self.params(turn, tools)
        params.update(stream=self.case.stream, max_iterations=self.case.max_requests)
        if HAS_THREADS and not self.case.threads:
            params["thread"] = False
        runner = self.client.beta.messages.tool_runner(**params)
        reminder = turn.reminder
        try:
            for item in runner:
                message = item.get_final_message() if self.case.stream else item
                record(message, report)
                if reminder and takes_user_text(message):
                    # The runner caches these results, and sends that same object.
                    results = runner.generate_tool_call_response()
                    results["content"].append({"type": "text", "text": reminder})
                    reminder = None
        finally:
            runner.set_messages_params(self.keep_history)
        if not HAS_THREADS:
            # Before threads, the runner left the last reply out of its history.
            self.history.append({"role": "assistant", "content": message.content})

    def play_documented_loop(self, turn: Turn, report: Report) -> None:
        """For releases from before the tool runner."""
        tools = {tool.name: tool for tool in self.case.tools}
        definitions = [
            {"name": it.name, "input_schema": it.input_schema, "description": it.description}
            for it in tools.values()
        ]
        messages: Any = self.client.messages
        for _ in range(self.case.max_requests):
            if self.case.stream:
                with messages.stream(**self.params(turn, definitions)) as stream:
                    message = stream.get_final_message()
            else:
                message = messages.create(**self.params(turn, definitions))
            record(message, report)
            self.history.append({"role": "assistant", "content": message.content})
            if message.stop_reason == "tool_use":
                calls = [block for block in message.content if block.type == "tool_use"]
                results: Any = [
                    {
                        "type": "tool_result",
                        "tool_use_id": it.id,
                        "content": report.run(tools[it.name], it.input),
                    }
                    for it in calls
                ]
                self.history.append({"role": "user", "content": results})
            elif message.stop_reason != "pause_turn":
                return

    def params(self, turn: Turn, client_tools: list[Any]) -> dict[str, Any]:
        case = self.case
        tools = client_tools + case.server_tools
        params = {
            "model": turn.model or case.model,
            "max_tokens": case.max_tokens,
            "messages": self.history,
            "tools": [*tools, turn.advisor] if turn.advisor else tools,
            "tool_choice": turn.tool_choice,
            "system": case.system,
            "thinking": case.thinking,
            "context_management": case.context_management,
            "fallbacks": case.fallbacks,
            "betas": self.betas + case.betas or None,
        }
        return case.parameters | {name: value for name, value in params.items() if value is not None}

    def keep_history(self, params: Any) -> Any:
        self.history = list(params["messages"])
        return params


def runnable(tool: Tool, report: Report) -> BetaFunctionTool[Any]:
    def run(**arguments: object) -> Any:
        text = report.run(tool, arguments)
        return [{"type": "text", "text": text}, tool.image] if tool.image else text

    return anthropic.beta_tool(
        run, name=tool.name, description=tool.description, input_schema=tool.input_schema
    )


def takes_user_text(message: BetaMessage) -> bool:
    """Whether text may follow this reply's tool results: not while a server call is pending."""
    calls = {block.id for block in message.content if block.type == "server_tool_use"}
    answered = {getattr(block, "tool_use_id", None) for block in message.content}
    return message.stop_reason == "tool_use" and calls <= answered


def record(message: BetaMessage, report: Report) -> None:
    report.stop_reason = message.stop_reason
    report.stop_details = message.to_dict(mode="json").get("stop_details")
    report.usage.append(message.usage.to_dict(mode="json"))
    for block in message.content:
        if block.type == "text":
            report.text += block.text
            report.citations += [it.to_dict(mode="json") for it in getattr(block, "citations", None) or []]
        elif block.type == "advisor_tool_result":
            report.advice.append(block.to_dict(mode="json")["content"])


if __name__ == "__main__":
    serve(
        Conversation,
        client="anthropic-python",
        package="anthropic",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "advice", "usage", "server_tools"),
            *("model_per_turn", "tool_choice", "reminder", "prefill", "threads", "max_requests"),
            *("context_management", "fallbacks", "documents", "citations", "stop_details"),
            *("parameters", "tool_images"),
        ],
        has={
            "advisor": has("types.beta.BetaAdvisorToolResultBlock"),
            "thinking": has("types.ThinkingBlock"),
            "server_tools": has("types.ServerToolUseBlock"),
            "reminder": HAS_RUNNER,
            "tool_images": HAS_RUNNER,
            "parameters": has("types.beta.BetaOutputConfigParam"),
            "threads": HAS_THREADS,
            "context_management": has("types.beta.BetaCompactionBlock"),
            "fallbacks": has("types.beta.BetaFallbackBlock"),
            "citations": has("types.CitationCharLocation"),
            "stop_details": has("types.beta.BetaRefusalStopDetails"),
        },
        loop=None if HAS_RUNNER else "vendor",
    )
