"""LangChain for Python, on its agent."""

from collections.abc import Callable
from typing import Any

from protocol import Case, Report, Tool, Turn, serve

from anthropic import DefaultHttpxClient
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, ModelResponse, wrap_model_call
from langchain_anthropic import ChatAnthropic, chat_models, middleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, trim_messages
from langchain_core.tools import StructuredTool
from pydantic import SecretStr

# Left alone, each base URL gets a connection pool and an SSL context of its own.
SHARED_POOL: dict[str, Any] = (
    {"http_client": DefaultHttpxClient()} if "http_client" in ChatAnthropic.model_fields else {}
)


class Conversation:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.history: list[BaseMessage] = []

    def play(self, turn: Turn, report: Report) -> None:
        case = self.case
        if turn.compact:
            keep = turn.compact["keep_last"]
            self.history = trim_messages(self.history, max_tokens=keep, token_counter=len, start_on="human")
        self.history.append(HumanMessage(turn.user))
        if turn.prefill is not None:
            self.history.append(AIMessage(turn.prefill))
        sent = len(self.history)

        tools = [runnable(tool, report) for tool in case.tools] + case.server_tools
        agent: Any = create_agent(
            self.model(turn),
            [*tools, turn.advisor] if turn.advisor else tools,
            system_prompt=case.system,
            middleware=self.middleware(turn, sent),
        )
        # A request and its tool calls are a step each.
        config = {"recursion_limit": 2 * case.max_requests}
        for state in agent.stream({"messages": self.history}, config, stream_mode="values"):
            self.history = state["messages"]
        for message in self.history[sent:]:
            if isinstance(message, AIMessage):
                record(message, report)

    def model(self, turn: Turn) -> ChatAnthropic:
        case = self.case
        return ChatAnthropic(
            model_name=turn.model or case.model,
            base_url=case.base_url,
            api_key=SecretStr(case.api_key),
            max_tokens_to_sample=case.max_tokens,
            thinking=case.thinking,
            streaming=case.stream,
            max_retries=case.max_retries,
            timeout=case.timeout_ms / 1000,
            **SHARED_POOL,
        )

    def middleware(self, turn: Turn, sent: int) -> list[Any]:
        @wrap_model_call
        def choose_tool_once(
            request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
        ) -> ModelResponse:
            is_first = len(request.messages) == sent
            return handler(request.override(tool_choice=turn.tool_choice) if is_first else request)

        chain: list[Any] = []
        if hasattr(middleware, "AnthropicPauseTurnMiddleware"):
            chain.append(middleware.AnthropicPauseTurnMiddleware(self.case.max_requests))
        if self.case.cache:
            chain.append(middleware.AnthropicPromptCachingMiddleware())
        if turn.tool_choice:
            chain.append(choose_tool_once)
        return chain


def runnable(tool: Tool, report: Report) -> StructuredTool:
    def run(**arguments: object) -> str:
        return report.run(tool, arguments)

    return StructuredTool(
        func=run, name=tool.name, description=tool.description, args_schema=tool.input_schema
    )


def record(message: AIMessage, report: Report) -> None:
    report.stop_reason = message.response_metadata.get("stop_reason")
    report.text += message.text
    for block in message.content:
        if isinstance(block, dict) and block.get("type") == "advisor_tool_result":
            report.advice.append(block["content"])


if __name__ == "__main__":
    serve(
        Conversation,
        client="langchain-python",
        package="langchain-anthropic",
        supports=[
            *("stream", "tools", "thinking", "retries", "timeout", "advice", "server_tools"),
            *("model_per_turn", "tool_choice", "prefill", "max_requests"),
            *("continue_after_error", "compaction", "cache_marks"),
        ],
        has={"advisor": chat_models._is_builtin_tool({"type": "advisor_20260301"})},
    )
