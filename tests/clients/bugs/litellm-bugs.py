import time
from contextlib import suppress

import litellm
from fake import (
    ADVISOR,
    BINDING_MODEL,
    CODE,
    CODE_BESIDE_CALL,
    MODEL,
    SEARCH,
    STALE,
    THOUGHT,
    UNKNOWN_BLOCK,
    WEB_CITATION,
    bug,
    echoed_types,
    raises,
    sandbox,
    sent,
)

HI = {"role": "user", "content": "Hi."}
MORE = {"role": "user", "content": "More."}


def complete(url, messages=(HI,), model=MODEL, **options):
    return litellm.completion(f"anthropic/{model}", list(messages), api_base=url, api_key="dummy", **options)


def reply(url, messages=(HI,), **options):
    return complete(url, messages, **options).choices[0].message


@bug
def truncation_surfaced():
    chunks = complete(sandbox("[say: Hello., cut: {how: close, at: first_event}]"), stream=True)
    assert not any(chunk.choices[0].delta.content for chunk in chunks)


@bug
def advisor_tool_sent():
    url = sandbox("[say: Hello.]")
    complete(url, tools=[{**ADVISOR, "max_tokens": 2048}])
    assert "max_tokens" not in sent(url)[0]["tools"][0]


@bug
def server_blocks_kept__and__thinking_kept():
    url = sandbox("[think: Ask first., advisor: {advice: Go., pause: true}, say: Done.]")
    options = {"tools": [ADVISOR], "thinking": {"type": "adaptive"}}
    history = [HI, reply(url, **options)]
    history += [reply(url, history, **options), MORE]
    complete(url, history, **options)
    assert not {"advisor_tool_result", "thinking"} & set(echoed_types(url))


@bug
def permanent_not_retried():
    url = sandbox("[fail: {status: 400}, say: Hello.]")
    complete(url, num_retries=2)
    assert len(sent(url)) == 2


@bug
def should_retry_obeyed():
    url = sandbox("[fail: {status: 500, should_retry: false}, say: Hello.]")
    complete(url, num_retries=2)
    assert len(sent(url)) == 2


@bug
def retry_after_obeyed():
    started = time.monotonic()
    complete(sandbox("[fail: {status: 429, retry_after_ms: 30000}, say: Hello.]"), num_retries=2)
    assert time.monotonic() - started < 30


@bug
def error_details_reported():
    with raises("InternalServerError"):
        complete(sandbox("[fail: {status: 529}, say: Hello.]"))


@bug
def layout_kept():
    url = sandbox("[say: Before., advisor: {advice: Go.}, say: After.]")
    complete(url, [HI, reply(url, tools=[ADVISOR]), MORE], tools=[ADVISOR])
    assert echoed_types(url) == ["text", "server_tool_use", "advisor_tool_result"]


@bug
def details_kept():
    url = sandbox(UNKNOWN_BLOCK)
    complete(url, [HI, reply(url), MORE])
    assert "future_block" not in echoed_types(url)


@bug
def advice_history_kept():
    url = sandbox("[advisor: {advice: Go.}, say: Done.]")
    complete(url, [HI, reply(url, tools=[ADVISOR]), MORE])
    assert echoed_types(url) == ["text"]


@bug
def stale_thinking_dropped():
    url = sandbox(THOUGHT, prefix_mismatch="error")
    history = [{"role": "system", "content": "Be brief."}, HI, reply(url, model=BINDING_MODEL), MORE]
    with raises(STALE):
        complete(url, history, model=BINDING_MODEL)


@bug
def container_kept():
    url = sandbox(CODE_BESIDE_CALL)
    tools = [CODE, {"type": "function", "function": {"name": "erase", "parameters": {"type": "object"}}}]
    message = reply(url, tools=tools)
    result = {"role": "tool", "tool_call_id": message.tool_calls[-1].id, "content": "ok"}
    with suppress(litellm.BadRequestError):
        complete(url, [HI, message, result], tools=tools)
    assert "container" not in sent(url)[1]


@bug
def citations_kept():
    url = sandbox(WEB_CITATION)
    complete(url, [HI, reply(url, tools=[SEARCH]), MORE], tools=[SEARCH])
    assert "cited_text" not in str(sent(url)[1])
