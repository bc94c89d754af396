"""Server-held threads, by hand and through the SDK's tool runner."""

import anthropic
import pytest
from conversation import LOOK, call, outline, results, turns, user

BETA = "message-threads-2026-08-12"
CREATE = {"thread": {"type": "create"}, "betas": [BETA]}
MARK = {"cache_control": {"type": "ephemeral"}}
HELLO = [user("Hello")]


def after(reply):
    return {"thread": {"type": "continue", "previous_message_id": reply.id}, "betas": [BETA]}


def test_a_response_is_continued_once(start):
    fake = start(**turns([{"say": "One."}], [{"say": "Two."}]))
    first = fake.send(HELLO, **CREATE)
    assert fake.refusal([user("")], **after(first))["status"] == 400
    assert outline(fake.send(HELLO, **after(first))) == "Two. | end_turn"
    assert fake.error_code(HELLO, **after(first)) == "thread_already_continued"


def test_identical_creates_are_threads_of_their_own(start):
    fake = start()
    replies = [fake.send(HELLO, **CREATE) for _ in range(3)]
    continued = [fake.send(HELLO, **after(reply)) for reply in replies]
    assert len({reply.id for reply in replies + continued}) == 6


def test_a_tools_schema_changes_the_id(start):
    other = {**LOOK, "input_schema": {"type": "object", "properties": {"a": {"type": "string"}}}}
    ids = [start().send(HELLO, tools=[tool], **CREATE).id for tool in [LOOK, LOOK, other]]
    assert ids[0] == ids[1] != ids[2]


def test_the_fixed_fields_stay(start):
    fake = start()
    going_on = after(fake.send(HELLO, tools=[LOOK], **CREATE))
    for field, change in [
        ("model", {"model": "claude-opus-5"}),
        ("thinking", {"thinking": {"type": "disabled"}}),
        ("tool_choice", {"tool_choice": {"type": "none"}}),
        ("output_config", {"output_config": {"effort": "low"}}),
        ("cache_control", MARK),
        ("anthropic-beta", {"betas": [BETA, "pdfs-2024-09-25"]}),
    ]:
        error = fake.refusal(HELLO, **{**going_on, **change})
        assert error["details"]["error_code"] == "thread_fingerprint_mismatch"
        assert f"`{field}`" in error["message"]
    for kept in [{"system": "Be brief."}, {"tools": [LOOK]}, {"extra_body": {"system": None}}]:
        error = fake.refusal(HELLO, **going_on, **kept)
        assert (error["status"], error.get("details")) == (400, None)
    fake.send(HELLO, max_tokens=77, stop_sequences=["END"], **going_on)


def test_a_thread_expires_five_minutes_after_its_last_response(start):
    fake = start()
    first = fake.send(HELLO, **CREATE)
    fake.advance(299)
    second = fake.send(HELLO, **after(first))
    fake.advance(299)
    assert fake.error_code(HELLO, **after(first)) == "thread_already_continued"
    fake.advance(1)
    error = fake.refusal(HELLO, **after(second))
    assert (error["status"], error["details"]["error_code"]) == (404, "thread_not_found")


def test_a_response_that_is_being_sent_holds_its_thread(start):
    fake = start(**turns([{"say": "One."}], [{"wait": 600_000}, {"say": "Two."}]))
    first = fake.send(HELLO, **CREATE)
    request = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": HELLO, **after(first)}
    with fake.client.beta.messages.create(stream=True, **request) as stream:
        running = next(stream).message
        assert fake.error_code(HELLO, **after(first)) == "thread_continue_in_flight"
        assert fake.error_code(HELLO, **after(running)) == "thread_not_found"


def test_stored_cache_marks_do_not_count(start):
    fake = start()
    marked = {"type": "text", "text": "Mind the edge cases. " * 300, **MARK}
    reply = fake.send([user([marked])], **CREATE)
    for _ in range(6):
        reply = fake.send([user([marked])], **after(reply))
        assert reply.usage.cache_read_input_tokens > 0
        assert 2 <= reply.usage.input_tokens <= 4
    error = fake.refusal([user([marked] * 5)], **after(reply))
    assert error["details"] == {
        "error_code": "thread_unsupported_request",
        "unsupported": ["cache_control"],
    }
    assert error["message"].endswith("when `thread` is set. Found 5.")


def test_what_a_thread_does_not_support(start):
    fake = start(batch_takes_ms=0)
    betas = [BETA, "context-management-2025-06-27", "compact-2026-09-04"]
    request = {**CREATE, "betas": betas}
    for keys in [
        {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}},
        {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}},
        {"compaction": {"type": "summarize"}},
    ]:
        details = fake.refusal(HELLO, **request, **keys)["details"]
        assert details["unsupported"] == ["context_management"]
    keeping = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
    fake.send(HELLO, context_management=keeping, **request)

    params = {"model": "claude-sonnet-5", "max_tokens": 9, "messages": HELLO}
    batches = fake.client.beta.messages.batches
    item = {"custom_id": "a", "params": {**params, "thread": CREATE["thread"]}}
    [result] = batches.results(batches.create(requests=[item], betas=[BETA]).id)
    assert result.result.type == "errored"


def test_a_pause_is_resumed_with_no_messages(start):
    fake = start({"say": "One."}, {"stop": "pause_turn"}, {"say": "Two."})
    paused = fake.send(HELLO, **CREATE)
    assert "pause_turn" in fake.refusal(HELLO, **after(paused))["message"]
    assert outline(fake.send([], **after(paused))) == "Two. | end_turn"


def test_a_cut_call_is_not_stored(start):
    fake = start(call(path="a.txt"), {"stop": "max_tokens"})
    cut = fake.send(HELLO, tools=[LOOK], **CREATE)
    assert fake.error_code([user(results(cut))], **after(cut)) == "thread_not_found"


@pytest.mark.parametrize("idle_seconds", [0, 300])
def test_the_tool_runner_goes_on_after_its_thread_is_lost(start, idle_seconds):
    fake = start({"think": "Hm."}, call(), call(), {"think": "So."}, {"say": "Done."})
    waits = [idle_seconds, 0]

    @anthropic.beta_tool
    def look() -> str:
        """Looks."""
        fake.advance(waits.pop(0))
        return "Seen."

    runner = fake.client.beta.messages.tool_runner(
        model="claude-opus-5-6", max_tokens=999, messages=HELLO, tools=[look], stream=fake.streams
    )
    assert outline(runner.until_done()) == "thinking | Done. | end_turn"
    sent = [
        (exchange["request"]["body"]["thread"]["type"], exchange["response"]["status"])
        for exchange in fake.exchanges()
    ]
    second = [("continue", 404), ("create", 200)] if idle_seconds else [("continue", 200)]
    assert sent == [("create", 200), *second, ("continue", 200)]
