"""Strands Agents, on its agent. It has no advisor, always streams, and keeps a window of the history."""

import asyncio
from typing import Any

from protocol import Case, Report, Tool, Turn, serve

from anthropic import DefaultAsyncHttpxClient
from strands import Agent
from strands.models.anthropic import AnthropicModel
from strands.tools.tools import PythonAgentTool
from strands.types.tools import ToolResult, ToolSpec, ToolUse

# The connection pool belongs to one event loop, so every case runs on the same one.
LOOP = asyncio.new_event_loop()
HTTP = DefaultAsyncHttpxClient()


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
                "http_client": HTTP,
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
        run = self.agent.invoke_async(turn.user, limits={"turns": self.case.max_requests})
        stop_reason = LOOP.run_until_complete(run).stop_reason
        # Its own limits end a run with words that the API doesn't have.
        report.stop_reason = None if stop_reason.startswith("limit_") else stop_reason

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


if __name__ == "__main__":
    serve(
        Conversation,
        client="strands",
        package="strands-agents",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "server_tools"),
            *("model_per_turn", "continue_after_error", "max_requests"),
        ],
        lacks=["advisor", "unstreamed", "whole_history"],
    )
