"""The official Python SDK, unmodified, goes through Managed Agents and prints what it is given.

flow.mjs does the same with the TypeScript SDK, and both must print expected.txt.
"""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

import anthropic

# Strict validation holds every response and event to the SDK's own types.
client = anthropic.Anthropic(
    base_url=sys.argv[1], api_key="test", timeout=60, _strict_response_validation=True
)
beta = client.beta

TOOLS: Any = [
    {
        "type": "custom",
        "name": "run_bash",
        "description": "Run a command",
        "input_schema": {"type": "object"},
    },
    {"type": "agent_toolset_20260401", "configs": [{"name": "web_fetch", "enabled": False}]},
]


def show(label: str, value: anthropic.BaseModel) -> None:
    text = json.dumps(plain(json.loads(value.to_json(warnings=True))), sort_keys=True, separators=(",", ":"))
    print(label, text)


def plain(value: Any, key: str = "") -> Any:
    """Writes times and whole numbers as JavaScript does."""
    if isinstance(value, dict):
        return {key: plain(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, str) and key.endswith("_at"):
        seconds, _, fraction = value.rstrip("Z").partition(".")
        return f"{seconds}.{fraction:0<3.3}Z"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def refused(call: Callable[[], object]) -> None:
    try:
        call()
    except anthropic.APIStatusError as error:
        print(type(error).__name__, error.response.json()["error"]["message"])
    else:
        sys.exit("The call was not refused.")


def create_agent(multiagent: Any) -> anthropic.types.beta.BetaManagedAgentsAgent:
    return beta.agents.create(name="Builder", model="claude-sonnet-5", tools=TOOLS, multiagent=multiagent)


def with_advisor(model: str, **options: int) -> dict[str, object]:
    return {"type": "multiagent_20261001", "advisor": {"type": "enabled", "model": model, **options}}


def converse(session_id: str, texts: Iterable[str]) -> None:
    """Opens one stream, and then plays each turn to its end."""

    def send(event: Any) -> None:
        show("sent", beta.sessions.events.send(session_id, events=[event]))

    streamed = []
    with beta.sessions.events.stream(session_id) as stream:
        for text in texts:
            print(f"\n# {text}")
            send({"type": "user.message", "content": [{"type": "text", "text": text}]})
            for event in stream:
                show(event.type, event)
                streamed.append(event)
                if event.type == "session.thread_created" and "slow" in text:
                    send({"type": "user.interrupt"})
                elif event.type == "agent.custom_tool_use":
                    content = [{"type": "text", "text": "ok"}]
                    send(
                        {
                            "type": "user.custom_tool_result",
                            "custom_tool_use_id": event.id,
                            "content": content,
                        }
                    )
                elif event.type == "session.status_idle" and event.stop_reason.type != "requires_action":
                    break
    listed = list(beta.sessions.events.list(session_id, limit=7))
    if listed != streamed:
        sys.exit("The list differs from the stream.")
    print(f"\n# The list has the same {len(listed)} events")


def main() -> None:
    print("# Refusals")
    refused(lambda: create_agent(with_advisor("claude-haiku-4-5")))
    refused(lambda: create_agent(with_advisor("claude-opus-4-8", max_uses=3)))
    refused(lambda: beta.vaults.create(display_name="Keys"))

    print("\n# Plain advice")
    agent = create_agent(with_advisor("claude-opus-4-8"))
    show("agent", beta.agents.retrieve(agent.id))
    environment = beta.environments.create(
        name="Test", config={"type": "cloud", "networking": {"type": "limited"}}
    )
    show("environment", beta.environments.retrieve(environment.id))
    session = beta.sessions.create(agent=agent.id, environment_id=environment.id, title="Pool")
    show("session", session)
    converse(
        session.id, ["Build a pool.", "Be late.", "Be overloaded.", "Be slow.", "Unscripted.", "Thanks."]
    )
    show("session", beta.sessions.retrieve(session.id))
    for thread in beta.sessions.threads.list(session.id, limit=2):
        show("thread", beta.sessions.threads.retrieve(thread.id, session_id=session.id))
        if thread.agent.type == "advisor":
            for event in beta.sessions.threads.events.list(thread.id, session_id=session.id):
                show(f"  {event.type}", event)

    print("\n# Redacted advice, in the older form")
    agent = create_agent({"type": "coordinator", "agents": [{"type": "advisor", "model": "claude-opus-5"}]})
    show("agent", agent)
    session = beta.sessions.create(
        agent={"type": "agent", "id": agent.id, "version": agent.version},
        environment_id=environment.id,
        initial_events=[{"type": "user.message", "content": [{"type": "text", "text": "Be late."}]}],
    )
    show("session", session)
    for event in beta.sessions.events.list(
        session.id, types=["agent.thread_message_received", "agent.message"]
    ):
        show(event.type, event)

    print("\n# Updates, lists and archives")
    show("agent", beta.agents.update(agent.id, version=1, system="Be brief.", metadata={"team": "a"}))
    refused(lambda: beta.agents.update(agent.id, version=1, name="Stale"))
    print("versions", *(version.version for version in beta.agents.versions.list(agent.id, limit=1)))
    show("environment", beta.environments.update(environment.id, description="Shared"))
    show("session", beta.sessions.update(session.id, title="Queue", agent={"tools": []}))
    for event in beta.sessions.events.list(session.id, types=["session.updated"]):
        show(event.type, event)
    print("sessions", *(listed.title for listed in beta.sessions.list(limit=1)))
    show("session", beta.sessions.archive(session.id))
    refused(lambda: beta.sessions.events.send(session.id, events=[{"type": "user.interrupt"}]))
    show("deleted", beta.sessions.delete(session.id))
    show("agent", beta.agents.archive(agent.id))
    print("agents", *(listed.id for listed in beta.agents.list()))
    show("environment", beta.environments.archive(environment.id))
    print("environments", *(listed.id for listed in beta.environments.list(include_archived=True)))
    show("deleted", beta.environments.delete(environment.id))


main()
