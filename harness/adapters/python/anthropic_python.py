"""Anthropic's Python SDK, on its tool runner and stream helper."""

from typing import Any

from protocol import ADVISOR_BETA, Case, Report, Tool, Turn, serve

from anthropic import Anthropic, DefaultHttpxClient, beta_tool
from anthropic.lib.tools import BetaFunctionTool
from anthropic.resources.beta import Messages
from anthropic.types.beta import BetaMessage, BetaMessageParam

HAS_THREADS = hasattr(Messages, "thread")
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
        self.history.append({"role": "user", "content": turn.user})
        if turn.prefill is not None:
            self.history.append({"role": "assistant", "content": turn.prefill})
        if turn.advisor:
            # Never unset: advisor blocks in the history need the beta after the tool is gone.
            self.betas = [ADVISOR_BETA]

        runner = self.client.beta.messages.tool_runner(**self.params(turn, report))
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

    def params(self, turn: Turn, report: Report) -> dict[str, Any]:
        case = self.case
        tools = [runnable(tool, report) for tool in case.tools] + case.server_tools
        params = {
            "model": turn.model or case.model,
            "max_tokens": case.max_tokens,
            "messages": self.history,
            "tools": [*tools, turn.advisor] if turn.advisor else tools,
            "tool_choice": turn.tool_choice,
            "system": case.system,
            "thinking": case.thinking,
            "betas": self.betas or None,
            "stream": case.stream,
            "max_iterations": case.max_requests,
            "thread": False if HAS_THREADS and not case.threads else None,
        }
        return {name: value for name, value in params.items() if value is not None}

    def keep_history(self, params: Any) -> Any:
        self.history = list(params["messages"])
        return params


def runnable(tool: Tool, report: Report) -> BetaFunctionTool[Any]:
    def run(**arguments: object) -> str:
        return report.run(tool, arguments)

    return beta_tool(run, name=tool.name, description=tool.description, input_schema=tool.input_schema)


def takes_user_text(message: BetaMessage) -> bool:
    """Whether text may follow this reply's tool results: not while a server call is pending."""
    calls = {block.id for block in message.content if block.type == "server_tool_use"}
    answered = {getattr(block, "tool_use_id", None) for block in message.content}
    return message.stop_reason == "tool_use" and calls <= answered


def record(message: BetaMessage, report: Report) -> None:
    report.stop_reason = message.stop_reason
    report.usage.append(message.usage.to_dict(mode="json"))
    for block in message.content:
        if block.type == "text":
            report.text += block.text
        elif block.type == "advisor_tool_result":
            report.advice.append(block.to_dict(mode="json")["content"])


if __name__ == "__main__":
    serve(
        Conversation,
        client="anthropic-python",
        package="anthropic",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "advice", "usage", "server_tools"),
            *("model_per_turn", "tool_choice", "reminder", "prefill"),
            *(["threads"] if HAS_THREADS else []),
        ],
    )
