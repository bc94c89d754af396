"""Agno, on its agent. It tells no stop reason, and limits tool calls but not requests."""

from typing import Any

from protocol import ADVISOR_BETA, Case, Report, Tool, Turn, serve

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.anthropic import Claude
from agno.run.agent import RunContentEvent, RunErrorEvent
from agno.run.base import RunStatus
from agno.tools.function import Function
from anthropic import DefaultHttpxClient

HTTP = DefaultHttpxClient()


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.db = InMemoryDb()  # type: ignore[no-untyped-call]
        self.betas: list[str] | None = None

    def play(self, turn: Turn, report: Report) -> None:
        agent = self.agent(turn, report)
        # A run gives its failure as a status or an event, and doesn't raise it.
        if self.case.stream:
            failures = []
            for event in agent.run(turn.user, stream=True):
                if isinstance(event, RunErrorEvent):
                    failures.append(event.content)
                elif isinstance(event, RunContentEvent):
                    report.text += event.content or ""
            if failures:
                raise RuntimeError(failures[0])
        else:
            output = agent.run(turn.user)
            if output.status == RunStatus.error:
                raise RuntimeError(output.content)
            report.text = output.content or ""

    def agent(self, turn: Turn, report: Report) -> Agent:
        case = self.case
        if turn.advisor:
            # Agno leaves betas to its caller, whom the docs tell to keep this one after the tool is gone.
            self.betas = [ADVISOR_BETA]
        model = Claude(
            id=turn.model or case.model,
            api_key=case.api_key,
            max_tokens=case.max_tokens,
            thinking=case.thinking,
            betas=self.betas,
            timeout=case.timeout_ms / 1000,
            client_params={"base_url": case.base_url, "max_retries": case.max_retries, "http_client": HTTP},
        )
        tools: list[Any] = [runnable(tool, report) for tool in case.tools] + case.server_tools
        return Agent(
            model=model,
            tools=[*tools, turn.advisor] if turn.advisor else tools,
            system_message=case.system,
            db=self.db,
            session_id=case.id,
            add_history_to_context=True,
            num_history_runs=len(case.turns),
            telemetry=False,
        )


def runnable(tool: Tool, report: Report) -> Function:
    def run(**arguments: object) -> str:
        return report.run(tool, arguments)

    # As Agno itself wraps a tool whose schema is given, such as one from an MCP server.
    return Function(
        name=tool.name,
        description=tool.description,
        parameters=tool.input_schema,
        entrypoint=run,
        skip_entrypoint_processing=True,
    )


if __name__ == "__main__":
    serve(
        Conversation,
        client="agno",
        package="agno",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "server_tools"),
            *("model_per_turn", "continue_after_error"),
        ],
        lacks=["max_requests"],
    )
