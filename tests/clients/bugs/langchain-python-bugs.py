from contextlib import suppress

from anthropic import BadRequestError
from fake import (
    ADVISOR,
    CLOSED_EARLY,
    CODE,
    CODE_BESIDE_CALL,
    CUT_CALL,
    MODEL,
    REFUSED_CALL,
    SEARCH,
    SEARCH_THEN_ERROR,
    UNKNOWN_BLOCK,
    bug,
    echoed_types,
    raises,
    sandbox,
    sent,
)
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.memory import InMemorySaver


def model(url, **options):
    return ChatAnthropic(model=MODEL, base_url=url, api_key="dummy", max_tokens=1000, **options)


@bug
def truncation_surfaced():
    assert model(sandbox(CLOSED_EARLY), streaming=True).invoke("Hi.").text != "This is the whole answer."


@bug
def advisor_beta_sent():
    chat = model(sandbox("[advisor: {advice: Go.}, say: Done.]"))
    reply = chat.bind_tools([ADVISOR]).invoke("Hi.")
    with raises("400"):
        chat.invoke(["Hi.", reply, "More."])


@bug
def cut_call_not_run():
    erased = []

    def erase(path: str = "everything") -> str:
        """Erases a path."""
        erased.append(path)
        return "ok"

    for steps in [CUT_CALL, REFUSED_CALL]:
        create_agent(model(sandbox(steps)), [erase]).invoke({"messages": ["Hi."]})
    assert erased == ["everything", "build"]


@bug
def details_kept():
    url = sandbox(UNKNOWN_BLOCK)
    chat = model(url, streaming=True)
    chat.invoke(["Hi.", chat.invoke("Hi."), "More."])
    assert "future_block" not in echoed_types(url)


@bug
def layout_kept():
    assert model(sandbox("[say: One., say: Two.]"), streaming=True).invoke("Hi.").content == "One.Two."


@bug
def refused_blob_dropped():
    chat = model(sandbox("[advisor: {advice: Go., unreadable: true}, say: Done.]")).bind_tools([ADVISOR])
    history = ["Hi.", chat.invoke("Hi."), "More."]
    for _ in range(2):
        with raises("could not be processed"):
            chat.invoke(history)


def erase(path: str) -> str:
    """Erases a path."""
    return "ok"


@bug
def container_kept():
    url = sandbox(CODE_BESIDE_CALL)
    with suppress(BadRequestError):
        create_agent(model(url), [erase, CODE]).invoke({"messages": ["Hi."]})
    assert "container" not in sent(url)[1]


@bug
def pending_call_left_alone():
    agent = create_agent(model(sandbox(SEARCH_THEN_ERROR)), [erase, SEARCH], checkpointer=InMemorySaver())
    for words in ["403", "without a corresponding"]:
        with raises(words):
            agent.invoke({"messages": ["Hi."]}, {"configurable": {"thread_id": "1"}})
