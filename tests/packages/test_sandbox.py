"""`sandbox`, what a fake tells its test, and a function as the script."""

import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from mockvisor import MockvisorError, MockvisorWarning, VerdictError, sandbox

ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}
TOOLS = [ADVISOR, {"name": "read", "input_schema": {"type": "object"}}]


def converse(question="Hi.", model="claude-sonnet-5"):
    """A tool loop, which returns all the replies."""
    history, replies = [{"role": "user", "content": question}], []
    while not replies or replies[-1].stop_reason != "end_turn":
        reply = anthropic.Anthropic().beta.messages.create(
            model=model, max_tokens=999, betas=["advisor-tool-2026-03-01"], tools=TOOLS, messages=history
        )
        replies.append(reply)
        history.append({"role": "assistant", "content": reply.content})
        if results := [result_of(block) for block in reply.content if block.type == "tool_use"]:
            history.append({"role": "user", "content": results})
    return replies


def result_of(call):
    path = call.input["path"]
    return {"type": "tool_result", "tool_use_id": call.id, "content": path.upper(), "is_error": path == "b"}


def answer(*arguments, **options):
    return converse(*arguments, **options)[-1].content[-1].text


def read(path):
    return {"tool": {"name": "read", "input": {"path": path}}}


def test_the_verdict_comes_at_the_end_of_the_block_or_when_asked_for():
    with pytest.raises(VerdictError, match="No request arrived"), sandbox():
        pass
    with sandbox(check_requests=False):
        pass
    with sandbox("otherwise: [say: Hello.]") as fake:
        with pytest.raises(AssertionError, match="never played"):
            fake.verify()
        answer()
        fake.verify()


def test_a_block_that_fails_keeps_its_error_and_gets_the_diagnosis():
    with pytest.raises(KeyError, match="never played"), sandbox("otherwise: [say: Hello.]"):
        raise KeyError


def test_a_warning_is_given_once():
    with (
        pytest.warns(MockvisorWarning, match="#42") as given,
        sandbox("otherwise:\n- say: I fixed #42") as fake,
    ):
        answer()
        fake.verify()
    assert [warning.category for warning in given].count(MockvisorWarning) == 1


def test_each_tool_result_is_listed_once_though_it_is_retried(mockvisor):
    retry = {"fail": {"status": 529, "retry_after_ms": 1}}
    fake = mockvisor({"otherwise": [read("a"), retry, read("b"), {"say": "Done."}]})
    answer()
    results = [
        {"name": "read", "input": {"path": "a"}, "content": "A", "is_error": False},
        {"name": "read", "input": {"path": "b"}, "content": "B", "is_error": True},
    ]
    assert fake.tool_results() == results
    answer()
    assert fake.tool_results() == results * 2


def test_usage_is_summed_by_model_with_the_advisor(mockvisor):
    fake = mockvisor({"otherwise": [read("a"), {"advisor": {"advice": "Stop."}}, {"say": "Done."}]})
    replies = converse()
    (consultation,) = [one for one in replies[1].usage.iterations if one.type == "advisor_message"]
    usage = fake.usage()
    assert set(usage) == {"claude-sonnet-5", "claude-opus-5"}
    for count in ("input_tokens", "output_tokens"):
        assert usage["claude-sonnet-5"][count] == sum(getattr(reply.usage, count) for reply in replies)
        assert usage["claude-opus-5"][count] == getattr(consultation, count) > 0


@pytest.mark.filterwarnings("error::mockvisor.MockvisorWarning")
def test_models_are_added_for_one_sandbox(tmp_path):
    file = tmp_path / "models.yaml"
    file.write_bytes(b"\xef\xbb\xbf# Ours.\r\nclaude-mine:\r\n  like: claude-sonnet-5\r\n")
    for models in [file, str(file), {"claude-mine": {"like": "claude-sonnet-5"}}]:
        with sandbox("turns: [{when: {model: claude-mine}, steps: [say: Mine.]}]", models=models):
            assert converse(model="claude-mine")[0].model == "claude-mine"
    with sandbox(allow=["request-valid"]), pytest.raises(anthropic.NotFoundError):
        converse(model="claude-mine")
    with (
        pytest.raises(MockvisorError, match="(?s)option `models`.*lik"),
        sandbox(models="claude-mine: {lik: a}"),
    ):
        pass


def test_a_function_is_called_only_when_no_steps_are_left(mockvisor):
    lengths = []

    def model(request):
        lengths.append(len(request["messages"]))
        if len(request["messages"]) == 1:
            return [{"fail": {"status": 529, "retry_after_ms": 1}}, read("a")]
        result = request["messages"][-1]["content"][0]["content"]
        return [{"advisor": {"advice": "Say so.", "pause": True}}, {"say": f"It has {result}."}]

    fake = mockvisor(model)
    assert answer() == "It has A."
    assert (lengths, len(fake.exchanges())) == ([1, 3], 4)


def test_a_function_serves_requests_in_parallel_and_may_be_async(mockvisor):
    all_called = threading.Barrier(4, timeout=120)

    async def echo(request):
        all_called.wait()
        return [{"say": request["messages"][0]["content"]}]

    mockvisor(echo)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, "abcd")) == list("abcd")


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda request: request["absent"], KeyError, "absent"),
        (lambda request: [{"say": object()}], TypeError, "JSON"),
        (lambda request: [{"sya": "Hello."}], VerdictError, "Did you mean `say`"),
        (lambda request: None, VerdictError, "bad step"),
    ],
)
def test_a_function_that_fails_fails_the_test_though_the_app_hides_it(function, error, words):
    with (
        pytest.raises(error, match=words),
        sandbox(function, check_requests=False, check_script=False),
        pytest.raises(anthropic.BadRequestError),
    ):
        answer()
