"""The official Python SDK on every route of the Messages API."""

import anthropic
import pydantic
import pytest

ASK = {"model": "claude-sonnet-5", "messages": [{"role": "user", "content": "Hello"}]}
CREATE = {**ASK, "max_tokens": 1024}
BETAS = ["advisor-tool-2026-03-01"]
CONSULT = {"advisor": {"advice": "Keep it simple."}}
DONE = {"say": "Done."}
LOOK = {"name": "look", "input_schema": {"type": "object"}}


def advisor(model="claude-opus-4-8", **options):
    return {"type": "advisor_20260301", "name": "advisor", "model": model, **options}


def types(items):
    return [item.type for item in items]


@pytest.fixture(params=["stable", "beta"])
def api(request, playing):
    """Like `playing`, once for each of the SDK's two sets of routes and types."""
    return lambda *steps: playing(*steps).beta if request.param == "beta" else playing(*steps)


def test_a_message_is_the_same_streamed_and_whole(api):
    search = {"web_search": {"query": "sky", "results": [{"title": "Sky", "url": "https://example.com/"}]}}
    messages = api(
        {"think": "Hm."}, search, DONE, {"tool": {"name": "look", "input": {"at": "sky"}}}
    ).messages
    request = {**CREATE, "tools": [LOOK, {"type": "web_search_20250305", "name": "web_search"}]}
    whole = messages.create(**request)
    with messages.stream(**request) as stream:
        streamed = stream.get_final_message()
    assert types(whole.content) == [
        "thinking",
        "server_tool_use",
        "web_search_tool_result",
        "text",
        "tool_use",
    ]
    assert streamed.model_dump(exclude_none=True) == whole.model_dump(exclude_none=True)


@pytest.mark.parametrize(
    ("step", "tool", "result"),
    [
        (CONSULT, advisor(), "advisor_result"),
        (CONSULT, advisor("claude-opus-5", max_tokens=1024), "advisor_redacted_result"),
        ({"advisor": {"error": "overloaded"}}, advisor(), "advisor_tool_result_error"),
    ],
)
def test_each_form_of_advice_is_read_and_can_be_sent_back(playing, step, tool, result):
    messages = playing(step, DONE).beta.messages
    request = {**CREATE, "tools": [tool], "betas": BETAS}
    with messages.stream(**request) as stream:
        first = stream.get_final_message()
    assert first.content[1].content.type == result
    assert ("advisor_message" in types(first.usage.iterations)) == (step is CONSULT)

    history = [
        *ASK["messages"],
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": "More"},
    ]
    assert messages.create(**{**request, "messages": history}).content[1].content.type == result


@pytest.mark.parametrize("stream", [False, True])
def test_the_tool_runner_resumes_a_pause_and_a_deferred_call(playing, stream):
    looked = []

    @anthropic.beta_tool
    def look(at: str) -> str:
        """Looks at something."""
        looked.append(at)
        return "blue"

    pause = {"advisor": {"advice": "Look up.", "pause": True}}
    client = playing(pause, {"together": [CONSULT, {"tool": {"name": "look", "input": {"at": "sky"}}}]}, DONE)
    runner = client.beta.messages.tool_runner(**CREATE, tools=[advisor(), look], betas=BETAS, stream=stream)
    replies = [reply.get_final_message() if stream else reply for reply in runner]
    assert [reply.stop_reason for reply in replies] == ["pause_turn", "tool_use", "end_turn"]
    assert types(replies[-1].content) == ["advisor_tool_result", "text"]
    assert looked == ["sky"]


def test_structured_output_parses(api):
    class Sky(pydantic.BaseModel):
        colour: str

    assert (
        api({"say": '{"colour": "blue"}'}).messages.parse(**CREATE, output_format=Sky).parsed_output.colour
        == "blue"
    )


def test_the_count_is_the_input_of_the_same_request(api):
    messages = api(DONE).messages
    counted = messages.count_tokens(**ASK, tools=[LOOK])
    assert counted.input_tokens == messages.create(**CREATE, tools=[LOOK]).usage.input_tokens


def test_a_batch_from_creation_to_deletion(api):
    batches = api(DONE).messages.batches
    requests = [
        {"custom_id": "good", "params": CREATE},
        {"custom_id": "bad", "params": {**CREATE, "messages": []}},
    ]
    finished = batches.create(requests=requests).id
    assert [batches.retrieve(finished).processing_status for _ in range(2)] == ["in_progress", "ended"]
    good, bad = (line.result for line in batches.results(finished))
    assert good.message.content[0].text == "Done."
    assert bad.error.error.type == "invalid_request_error"

    canceled = batches.create(requests=requests).id
    assert batches.cancel(canceled).processing_status == "canceling"
    assert types(line.result for line in batches.results(canceled)) == ["canceled", "canceled"]

    assert [batch.id for batch in batches.list(limit=1)] == [canceled, finished]
    assert batches.delete(finished).message_batch_id == finished
    with pytest.raises(anthropic.NotFoundError):
        batches.retrieve(finished)


def test_a_batch_item_consults_the_advisor(playing):
    batches = playing(CONSULT, DONE).beta.messages.batches
    batch = batches.create(
        requests=[{"custom_id": "a", "params": {**CREATE, "tools": [advisor()]}}], betas=BETAS
    )
    batches.retrieve(batch.id)
    (line,) = batches.results(batch.id)
    assert types(line.result.message.usage.iterations) == ["message", "advisor_message", "message"]


def test_models_are_listed_in_pages_and_found_by_alias(api):
    models = api().models
    assert list(models.list(limit=3)) == models.list(limit=1000).data
    assert models.retrieve("claude-haiku-4-5").id == "claude-haiku-4-5-20251001"


def test_every_model_that_the_sdk_names_is_known(playing):
    named, _ = anthropic.types.Model.__args__
    models = playing().models
    assert all(models.retrieve(name).lifecycle != "retired" for name in named.__args__)


def test_a_refusal_raises_the_sdks_own_error(playing):
    with pytest.raises(anthropic.BadRequestError, match="cannot be used as an advisor") as raised:
        playing(DONE).beta.messages.create(**CREATE, tools=[advisor("claude-sonnet-4-6")], betas=BETAS)
    assert raised.value.request_id == raised.value.body["request_id"]


def test_an_overload_is_retried(api):
    messages = api({"fail": {"status": 529, "times": 2, "retry_after_ms": 1}}, DONE).messages
    assert messages.with_raw_response.create(**CREATE).retries_taken == 2


def test_an_error_event_raises(api):
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
        list(api(DONE, {"cut": "error"}).messages.create(**CREATE, stream=True))
