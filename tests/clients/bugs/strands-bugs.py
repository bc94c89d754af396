from fake import (
    CLOSED_EARLY,
    MODEL,
    SEARCH,
    bug,
    echoed,
    echoed_types,
    raises,
    sandbox,
    sent,
)
from strands import Agent
from strands.models.anthropic import AnthropicModel


def agent(url):
    client_args = {"base_url": url, "api_key": "dummy"}
    model = AnthropicModel(client_args=client_args, model_id=MODEL, max_tokens=1000, anthropic_tools=[SEARCH])
    return Agent(model, callback_handler=None)


def two_turns(steps):
    url = sandbox(steps)
    chat = agent(url)
    chat("Hi.")
    chat("More.")
    return url


@bug
def truncation_surfaced():
    assert "whole answer." not in str(agent(sandbox(CLOSED_EARLY))("Hi."))


@bug
def server_blocks_kept():
    assert echoed_types(two_turns("[web_search: {query: pools}, say: Done.]")) == ["text"]


@bug
def thinking_kept():
    assert echoed_types(two_turns("[raw: {type: redacted_thinking, data: QUJD}, say: Done.]")) == ["text"]


@bug
def unknown_tolerated():
    with raises("unknown type"):
        agent(sandbox("[say: Hello.]", wire={"unknown_deltas": True}))("Hi.")


@bug
def pause_resumed():
    steps = ", ".join(f"say: Part {number}., stop: pause_turn" for number in range(12))
    with raises("after 10 continuations"):
        agent(sandbox(f"[{steps}, say: Done.]"))("Hi.")


@bug
def layout_kept():
    assert echoed(two_turns("[stop: end_turn]")) == [{"type": "text", "text": "[blank text]"}]


@bug
def second_call_is_sent_twice():
    requests = sent(two_turns("[say: Hello.]"))
    assert len(requests) == 3 and requests[1] == requests[2]


@bug
def pause_resumed_after_a_cut():
    url = sandbox("[say: Wait., cut: {how: close, at: after_delta}, stop: pause_turn, say: Done.]")
    assert agent(url)("Hi.").stop_reason == "end_turn" and len(sent(url)) == 1
