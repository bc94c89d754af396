"""The Claude Agent SDK, which drives the Claude Code program that comes inside its package."""

import asyncio
import json
import os
import tempfile
from typing import Any

from protocol import Case, Report, Tool, Turn, serve

import claude_agent_sdk as sdk

# The program gets nothing of the user's: no settings, no credentials, and no reason to reach any other host.
for variable in [name for name in os.environ if name.startswith("CLAUDE")]:
    del os.environ[variable]
SWITCHES = {
    "CLAUDE_CODE_ENABLE_EXPERIMENTAL_ADVISOR_TOOL": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
    "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}
LOOP = asyncio.new_event_loop()


class TurnError(Exception):
    def __init__(self, result: sdk.ResultMessage) -> None:
        super().__init__(result.result or result.errors or result.subtype)
        self.status_code = result.api_error_status


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.home = tempfile.TemporaryDirectory()
        self.report = Report()
        self.client: sdk.ClaudeSDKClient | None = None

    def play(self, turn: Turn, report: Report) -> None:
        self.report = report
        LOOP.run_until_complete(self.ask(turn))

    def close(self) -> None:
        if self.client:
            LOOP.run_until_complete(self.client.disconnect())
        self.home.cleanup()

    async def ask(self, turn: Turn) -> None:
        if not self.client:
            self.client = sdk.ClaudeSDKClient(self.options(turn))
            await self.client.connect()
        await self.client.query(turn.user)
        async for message in self.client.receive_response():
            if isinstance(message, sdk.AssistantMessage) and not message.error:
                record(message, self.report)
            elif isinstance(message, sdk.ResultMessage):
                self.report.stop_reason = message.stop_reason
                if message.is_error:
                    raise TurnError(message)

    def options(self, turn: Turn) -> sdk.ClaudeAgentOptions:
        case = self.case
        tools = [self.runnable(tool) for tool in case.tools]
        return sdk.ClaudeAgentOptions(
            model=case.model,
            system_prompt=case.system,
            settings=json.dumps({"advisorModel": turn.advisor["model"]} if turn.advisor else {}),
            setting_sources=[],
            tools=[],
            mcp_servers={"case": sdk.create_sdk_mcp_server("case", tools=tools)} if tools else {},
            allowed_tools=["mcp__case"],
            thinking=case.thinking,
            max_turns=case.max_requests,
            cwd=self.home.name,
            env={
                **SWITCHES,
                "HOME": self.home.name,
                "CLAUDE_CONFIG_DIR": self.home.name,
                "ANTHROPIC_BASE_URL": case.base_url,
                "ANTHROPIC_API_KEY": case.api_key,
                "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(case.max_tokens),
                "CLAUDE_CODE_MAX_RETRIES": str(case.max_retries),
            },
        )

    def runnable(self, tool: Tool) -> sdk.SdkMcpTool[Any]:
        async def run(arguments: object) -> dict[str, Any]:
            return {"content": [{"type": "text", "text": self.report.run(tool, arguments)}]}

        return sdk.SdkMcpTool(tool.name, tool.description, {"properties": {}, **tool.input_schema}, run)


def record(message: sdk.AssistantMessage, report: Report) -> None:
    for block in message.content:
        if isinstance(block, sdk.TextBlock):
            report.text += block.text
        elif isinstance(block, sdk.ServerToolResultBlock):
            report.advice.append(block.content)


if __name__ == "__main__":
    serve(
        Conversation,
        client="claude-agent-sdk",
        package="claude-agent-sdk",
        supports=["stream", "tools", "thinking", "retries", "advice", "continue_after_error", "max_requests"],
        lacks=["unstreamed", "empty_system"],
        # All that it takes of the advisor is its model, as a setting of the session.
        lacks_options=["allowed_callers", "cache_control", "caching", "max_tokens", "max_uses"],
        fixed_advisor=True,
    )
