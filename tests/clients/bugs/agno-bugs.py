from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.anthropic import Claude
from agno.run.base import RunStatus
from agno.tools.function import Function
from fake import (
    ADVISOR,
    BINDING_MODEL,
    CLOSED_EARLY,
    CODE,
    CODE_BESIDE_CALL,
    MODEL,
    REFUSED_CALL,
    STALE,
    THOUGHT,
    bug,
    sandbox,
    sent,
)

erased = []


def erase(path: str) -> str:
    """Erases a path."""
    erased.append(path)
    return "ok"


def agent(url, tools=(), model=MODEL, **options):
    claude = Claude(id=model, api_key="dummy", max_tokens=1000, client_params={"base_url": url}, **options)
    return Agent(
        model=claude, tools=list(tools), db=InMemoryDb(), add_history_to_context=True, telemetry=False
    )


@bug
def truncation_surfaced():
    events = list(agent(sandbox(CLOSED_EARLY)).run("Hi.", stream=True))
    assert {event.event for event in events} == {"RunContent"}
    assert "whole answer." not in "".join(event.content or "" for event in events)


@bug
def pause_resumed():
    url = sandbox("[say: Wait., stop: pause_turn, say: Done.]")
    assert agent(url).run("Hi.").status == RunStatus.completed and len(sent(url)) == 1


@bug
def cut_call_not_run():
    list(agent(sandbox(REFUSED_CALL), [erase]).run("Hi.", stream=True))
    assert erased.pop() == "build"


@bug
def tool_calls_run():
    def greet(name):
        """Greets someone."""
        erased.append(name)
        return "ok"

    agent(sandbox('[tool: {name: greet, input: {name: "None"}}, say: Done.]'), [greet]).run("Hi.")
    assert erased.pop() is None


@bug
def request_settings_close_a_schema_and_add_a_system_prompt():
    schema = {"type": "object", "properties": {"owner": {"type": "string"}}, "additionalProperties": True}
    url = sandbox("[say: Done.]")
    agent(
        url, [Function(name="label", parameters=schema, entrypoint=erase, skip_entrypoint_processing=True)]
    ).run("Hi.")
    assert sent(url)[0]["tools"][0]["input_schema"]["additionalProperties"] is False
    assert "search results" in str(sent(url)[0]["system"])


@bug
def container_kept():
    url = sandbox(CODE_BESIDE_CALL)
    agent(url, [erase, CODE]).run("Hi.")
    assert "container" not in sent(url)[1]


@bug
def no_empty_content():
    run = agent(sandbox('[say: "", tool: {name: erase, input: {path: a}}, say: Done.]'), [erase]).run("Hi.")
    assert "must be non-empty" in run.content


@bug
def stale_thinking_dropped():
    chat = agent(sandbox(THOUGHT, prefix_mismatch="error"), model=BINDING_MODEL)
    chat.run("Hi.")
    chat.add_tool(erase)
    assert STALE in chat.run("More.").content


@bug
def refused_blob_dropped():
    url = sandbox("[advisor: {advice: Go., unreadable: true}, say: Done.]")
    chat = agent(url, [ADVISOR], betas=["advisor-tool-2026-03-01"])
    chat.run("Hi.")
    assert all("could not be processed" in chat.run("More.").content for _ in range(2))
