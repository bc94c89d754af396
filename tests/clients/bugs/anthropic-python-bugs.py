from anthropic import Anthropic
from fake import BINDING_MODEL, CLOSED_EARLY, MODEL, STALE, THOUGHT, bug, raises, sandbox

HI = {"role": "user", "content": "Hi."}
ASK = {"model": MODEL, "max_tokens": 1000, "messages": [HI]}


def messages(url):
    return Anthropic(base_url=url, api_key="dummy").beta.messages


@bug
def truncation_surfaced():
    with messages(sandbox(CLOSED_EARLY)).stream(**ASK) as stream:
        assert stream.get_final_message().stop_reason is None


@bug
def no_empty_content():
    url = sandbox('[say: "", say: Wait., stop: pause_turn, say: Done.]')
    with raises("must be non-empty"):
        messages(url).tool_runner(**ASK, tools=[], thread=False).until_done()


@bug
def text_reported():
    url = sandbox("[say: Once., cut: {how: close, at: after_delta}, stop: pause_turn, say: Done.]")
    runner = messages(url).tool_runner(**ASK, tools=[], stream=True)
    assert [stream.get_final_text() for stream in runner] == ["Once.", "Once.", "Done."]


@bug
def stale_thinking_dropped():
    api, ask = messages(sandbox(THOUGHT, prefix_mismatch="error")), {**ASK, "model": BINDING_MODEL}
    ask["messages"] = [HI, {"role": "assistant", "content": api.create(**ask).content}, HI]
    with raises(STALE):
        api.tool_runner(**ask, system="Be brief.", tools=[]).until_done()
