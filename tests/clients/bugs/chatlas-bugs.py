from chatlas import ChatAnthropic, tool_web_search
from fake import (
    CLOSED_EARLY,
    MODEL,
    REFUSED_CALL,
    SEARCH_THEN_ERROR,
    UNKNOWN_BLOCK,
    WEB_CITATION,
    bug,
    echoed,
    echoed_types,
    raises,
    sandbox,
    sent,
)

erased = []


def erase(path: str) -> str:
    """Erases a path."""
    erased.append(path)
    return "ok"


def asker(url, **options):
    chat = ChatAnthropic(model=MODEL, api_key="dummy", kwargs={"base_url": url}, **options)
    chat.set_tools([erase, tool_web_search()])
    return lambda text: str(chat.chat(text, echo="none"))


def two_turns(steps):
    url = sandbox(steps)
    ask = asker(url)
    ask("Hi.")
    ask("More.")
    return url


@bug
def truncation_surfaced():
    assert "whole answer." not in asker(sandbox(CLOSED_EARLY))("Hi.")


@bug
def pause_resumed():
    url = sandbox("[say: Wait., stop: pause_turn, say: Done.]")
    asker(url)("Hi.")
    assert len(sent(url)) == 1


@bug
def cut_call_not_run():
    asker(sandbox(REFUSED_CALL))("Hi.")
    assert erased.pop() == "build"


@bug
def thinking_kept():
    assert echoed_types(two_turns("[raw: {type: redacted_thinking, data: QUJD}, say: Done.]")) == ["text"]


@bug
def details_kept():
    assert "future_block" not in echoed_types(two_turns(UNKNOWN_BLOCK))


@bug
def citations_kept():
    assert "cited_text" not in str(echoed(two_turns(WEB_CITATION)))


@bug
def text_reported_and_layout_kept():
    assert echoed(two_turns('[say: "", say: Done.]'))[0]["text"] == "[empty string]"


@bug
def request_sent():
    ask = asker(
        sandbox("[think: Let me see., cut: {how: error, at: delta_change}, say: Done.]"), reasoning="low"
    )
    with raises("overloaded_error"):
        ask("Hi.")
    with raises("Unknown content type"):
        ask("More.")


@bug
def pending_call_left_alone():
    ask = asker(sandbox(SEARCH_THEN_ERROR))
    with raises("403"):
        ask("Hi.")
    with raises("without a corresponding"):
        ask("More.")


@bug
def server_blocks_kept():
    ask = asker(sandbox("[web_search: {query: q}, cut: {how: error, at: wait}, say: Done.]"))
    with raises("overloaded_error"):
        ask("Hi.")
    with raises("without a corresponding"):
        ask("More.")
