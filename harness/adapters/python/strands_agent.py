"""Strands Agents, on its agent. It has no advisor, always streams, and keeps a window of the history."""

from typing import Any

from protocol import Case, Report, Tool, Turn, serve

from strands import Agent
from strands.models.anthropic import AnthropicModel
from strands.tools.tools import PythonAgentTool
from strands.types.tools import ToolResult, ToolSpec, ToolUse


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.report = Report()
        self.model = AnthropicModel(
            client_args={
                "base_url": case.base_url,
                "api_key": case.api_key,
                "max_retries": case.max_retries,
                "timeout": case.timeout_ms / 1000,
            },
            model_id=case.model,
            max_tokens=case.max_tokens,
            params={"thinking": case.thinking} if case.thinking else None,
            anthropic_tools=case.server_tools,
        )
        self.agent = Agent(
            self.model,
            tools=[self.runnable(tool) for tool in case.tools],
            system_prompt=case.system,
            callback_handler=self.record,
            # The case sets one limit on retries, and the model's client has it.
            retry_strategy=None,
        )

    def play(self, turn: Turn, report: Report) -> None:
        self.report = report
        self.model.update_config(model_id=turn.model or self.case.model)
        result = self.agent(turn.user, limits={"turns": self.case.max_requests})
        report.stop_reason = STOP_REASONS.get(result.stop_reason, result.stop_reason)

    def record(self, data: str = "", **_: Any) -> None:
        self.report.text += data

    def runnable(self, tool: Tool) -> PythonAgentTool:
        def run(call: ToolUse, **_: Any) -> ToolResult:
            text = self.report.run(tool, call["input"])
            return {"toolUseId": call["toolUseId"], "status": "success", "content": [{"text": text}]}

        spec: ToolSpec = {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": {"json": tool.input_schema},
        }
        return PythonAgentTool(tool.name, spec, run)


# Where Strands has words of its own.
STOP_REASONS: dict[str, str | None] = {"content_filtered": "refusal", "limit_turns": None}

if __name__ == "__main__":
    serve(
        Conversation,
        client="strands",
        package="strands-agents",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "server_tools"),
            *("model_per_turn", "continue_after_error"),
        ],
        lacks=["advisor", "unstreamed", "whole_history"],
    )
