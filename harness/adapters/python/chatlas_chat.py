"""chatlas, on its chat. Of the server's tools it has search and fetch, and it has no limit on requests."""

from typing import Any

from protocol import Case, Report, Tool, Turn, serve

import chatlas
from anthropic import DefaultHttpxClient

HTTP = DefaultHttpxClient()
# The finish reasons that chatlas has words of its own for.
STOP_REASONS = {
    "success": "end_turn",
    "context_window": "model_context_window_exceeded",
    "content_filter": "refusal",
}


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.report = Report()
        client_args: Any = {
            "base_url": case.base_url,
            "max_retries": case.max_retries,
            "timeout": case.timeout_ms / 1000,
            "http_client": HTTP,
        }
        self.chat = chatlas.ChatAnthropic(
            system_prompt=case.system,
            model=case.model,
            max_tokens=case.max_tokens,
            reasoning=case.thinking,
            cache="5m" if case.cache else "none",
            api_key=case.api_key,
            kwargs=client_args,
        )
        self.chat.set_tools([self.runnable(tool) for tool in case.tools])
        for definition in case.server_tools:
            options = {key: value for key, value in definition.items() if key not in ("type", "name")}
            self.chat.register_tool(getattr(chatlas, f"tool_{definition['name']}")(**options))

    def play(self, turn: Turn, report: Report) -> None:
        self.report = report
        self.chat.model = turn.model or self.case.model
        earlier = len(self.chat.get_turns())
        self.chat.chat(turn.user, echo="none", stream=self.case.stream)
        for reply in self.chat.get_turns()[earlier:]:
            if isinstance(reply, chatlas.AssistantTurn):
                report.text += reply.text
                reason = reply.finish_reason
                report.stop_reason = reason and STOP_REASONS.get(reason, reason)

    def runnable(self, tool: Tool) -> chatlas.Tool:
        def run(**arguments: Any) -> str:
            return self.report.run(tool, arguments)

        return chatlas.Tool(
            func=run, name=tool.name, description=tool.description, parameters=tool.input_schema
        )


if __name__ == "__main__":
    serve(
        Conversation,
        client="chatlas",
        package="chatlas",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "server_tools"),
            *("model_per_turn", "continue_after_error", "cache_marks"),
        ],
        lacks=["advisor", "max_requests", "code_execution"],
        lacks_options=["allowed_callers"],
    )
