from contextlib import suppress

from fake import (
    CLOSED_EARLY,
    CUT_CALL,
    MODEL,
    REFUSED_CALL,
    UNKNOWN_BLOCK,
    bug,
    echoed_types,
    raises,
    sandbox,
)
from pydantic_ai import AdvisorTool, Agent, UnexpectedModelBehavior
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

ADVISED = {"capabilities": [NativeTool(AdvisorTool(model="claude-opus-5"))]}


def agent(url, **options):
    return Agent(AnthropicModel(MODEL, provider=AnthropicProvider(base_url=url, api_key="dummy")), **options)


async def drain(_context, events):
    async for _ in events:
        pass


@bug
def truncation_surfaced():
    answer = agent(sandbox(CLOSED_EARLY)).run_sync("Hi.", event_stream_handler=drain).output
    assert answer != "This is the whole answer."


@bug
def cut_call_not_run():
    erased = []

    def erase(path: str = "everything") -> str:
        erased.append(path)
        return "ok"

    for steps in [CUT_CALL, REFUSED_CALL]:
        with suppress(UnexpectedModelBehavior):
            agent(sandbox(steps), tools=[erase], model_settings={"max_tokens": 1000}).run_sync("Hi.")
    assert erased == ["everything", "build"], erased


@bug
def context_size_reported():
    sizes = []
    for steps in ["[say: Wait. Done.]", "[say: 'Wait. ', stop: pause_turn, say: Done.]"]:
        sizes.append(agent(sandbox(steps)).run_sync("Hi. " * 500).response.usage.input_tokens)
    assert sizes[1] > 1.9 * sizes[0]


@bug
def pause_resumed():
    steps = ", ".join(f"say: Part {number}., stop: pause_turn" for number in range(12))
    with raises("UnexpectedModelBehavior"):
        agent(sandbox(f"[{steps}, say: Done.]")).run_sync("Hi.")


@bug
def empty_reply_accepted():
    with raises("output retries"):
        agent(sandbox("[stop: end_turn]")).run_sync("Hi.")


@bug
def details_kept():
    url = sandbox(UNKNOWN_BLOCK)
    agent(url).run_sync("More.", message_history=agent(url).run_sync("Hi.").all_messages())
    assert "future_block" not in echoed_types(url)


@bug
def advice_history_kept():
    url = sandbox("[advisor: {advice: Go.}, say: Done.]")
    agent(url).run_sync("More.", message_history=agent(url, **ADVISED).run_sync("Hi.").all_messages())
    assert echoed_types(url) == ["text"]


@bug
def refused_blob_dropped():
    advised = agent(sandbox("[advisor: {advice: Go., unreadable: true}, say: Done.]"), **ADVISED)
    history = advised.run_sync("Hi.").all_messages()
    for _ in range(2):
        with raises("could not be processed"):
            advised.run_sync("More.", message_history=history)
