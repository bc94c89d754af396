"""Refusals and fallbacks, resumption, error codes, and the two readings of `max_uses`."""

import anthropic
import pytest
from conversation import (
    ADVISOR,
    ADVISOR_BETA,
    LOOK,
    assistant,
    call,
    iterations,
    outline,
    results,
    user,
)

HELLO = [user("Hello")]
FABLE = {"model": "claude-fable-5-2", "betas": ["server-side-fallback-2026-07-01"]}
CYBER = {"refusal": {"category": "cyber", "explanation": "Not this."}}
OPUSES = [{"model": "claude-opus-4-8"}, {"model": "claude-opus-5"}]
RESUMABLE = {"resumption": {"type": "enabled"}, "betas": ["resumption-2026-10-08"]}
LONG = "Mind the edge cases. " * 20


def resuming(reply):
    token = reply.stop_details.resumption.token
    return {**RESUMABLE, "resumption": {"type": "enabled", "token": token}}


def test_a_refusal_has_its_details(start):
    reply = start(CYBER).send(HELLO)
    assert (outline(reply), reply.usage.output_tokens) == ("refusal", 0)
    assert reply.stop_details.to_dict() == {"type": "refusal", **CYBER["refusal"]}
    bare = start({"say": "Well,"}, {"stop": "refusal"}).send(HELLO)
    assert (outline(bare), bare.stop_details.category) == ("Well, | refusal", None)


@pytest.mark.parametrize("fallbacks", ["default", OPUSES])
def test_a_fallback_takes_over(start, fallbacks):
    fake = start({"say": "Well,"}, CYBER, {"say": "Here."}, call(), {"say": "Done."})
    request = {"fallbacks": fallbacks, "tools": [LOOK], **FABLE}
    history = list(HELLO)
    reply = fake.converse(history, **request)
    partial = "Well, | " if fake.streams else ""
    assert outline(reply) == f"{partial}fallback | Here. | tool_use | tool_use"
    assert reply.model == "claude-opus-4-8"
    assert reply.content[-3].to_dict() == {
        "type": "fallback",
        "from": {"model": "claude-fable-5-2"},
        "to": {"model": "claude-opus-4-8"},
        "trigger": {"type": "refusal", "category": "cyber"},
    }
    declined, served = reply.usage.iterations
    assert (declined.type, declined.model) == ("message", "claude-fable-5-2")
    assert (served.type, served.model) == ("fallback_message", "claude-opus-4-8")
    assert reply.usage.output_tokens == served.output_tokens
    assert reply.usage.input_tokens == served.input_tokens

    last = fake.send(history, **request)
    assert (outline(last), iterations(last)) == ("Done. | end_turn", ["fallback_message"])


def test_a_stream_opens_with_the_first_model_that_has_output(start):
    for steps, model in [([], "claude-opus-4-8"), ([{"say": "Well,"}], "claude-fable-5-2")]:
        events = start(*steps, CYBER, {"say": "Here."}).events(HELLO, fallbacks=OPUSES, **FABLE)
        assert events[0]["message"]["model"] == model


def test_each_fallback_may_refuse_too_and_has_its_own_limit(start):
    fake = start(CYBER, CYBER, {"say": LONG})
    refused = fake.send(HELLO, fallbacks=OPUSES[:1], **FABLE)
    assert (outline(refused), refused.model) == ("fallback | refusal", "claude-opus-4-8")
    reply = fake.send(HELLO, fallbacks=[OPUSES[0], {**OPUSES[1], "max_tokens": 5}], **FABLE)
    assert iterations(reply) == ["message", "message", "fallback_message"]
    assert (reply.stop_reason, reply.usage.output_tokens) == ("max_tokens", 5)


def test_fallbacks_that_are_refused(start):
    fake = start()
    for fallbacks in [
        [{"model": "claude-fable-5-2"}],
        [OPUSES[0], OPUSES[0]],
        [{**OPUSES[0], "max_tokens": 999_999}],
        [{**OPUSES[0], "thinking": {"type": "enabled", "budget_tokens": 1024}}],
    ]:
        assert fake.refusal(HELLO, fallbacks=fallbacks, **FABLE)["message"].startswith("fallbacks.")
    refusal = fake.refusal(HELLO, fallbacks=[{"model": "claude-haiku-4-5"}], **FABLE)
    assert refusal["message"].startswith("'claude-haiku-4-5' is not a valid fallback target for")


def test_a_fallbacks_answer_is_not_stored_in_a_thread(start):
    fake = start(CYBER, {"say": "Here."})
    betas = [*FABLE["betas"], "message-threads-2026-08-12"]
    request = {**FABLE, "fallbacks": "default", "betas": betas}
    reply = fake.send(HELLO, thread={"type": "create"}, **request)
    thread = {"type": "continue", "previous_message_id": reply.id}
    assert fake.error_code(HELLO, thread=thread, **request) == "thread_not_found"


def test_a_client_falls_back_by_itself(start):
    only_fable = {"refusal": {"model": "claude-fable-5-2"}}
    fake = start(only_fable, {"say": "Here."})
    assert outline(fake.send(HELLO, **FABLE)) == "refusal"
    assert outline(fake.send(HELLO, model="claude-opus-5")) == "Here. | end_turn"


def test_a_credit_token_lets_a_retry_go_on_from_the_partial_answer(start):
    fake = start({"say": "Well,"}, CYBER, {"say": " here."})
    refused = fake.send(HELLO, **FABLE)
    assert refused.stop_details.fallback_has_prefill_claim
    token = refused.stop_details.fallback_credit_token
    history = [*HELLO, assistant(refused)]
    retry = {"model": "claude-opus-5", "betas": ["fallback-credit-2026-07-01"]}
    assert "prefill" in fake.refusal(history, **retry)["message"]
    reply = fake.send(history, fallback_credit_token=token, **retry)
    assert outline(reply) == " here. | end_turn"
    assert reply.usage.fallback_credit.status.type == "redeemed"

    fake.advance(300)
    assert "expired" in fake.refusal(history, fallback_credit_token=token, **retry)["message"]
    late = fake.send(HELLO, fallback_credit_token={"token": token, "mode": "best_effort"}, **retry)
    assert late.usage.fallback_credit.status.reason == "expired"


def test_a_cut_text_is_played_again_from_its_start(start):
    fake = start({"think": "Hm."}, {"say": "First."}, {"say": LONG})
    cut = fake.send(HELLO, model="claude-opus-5-6", max_tokens=20, **RESUMABLE)
    assert outline(cut) == "thinking | First. | max_tokens"
    [incomplete] = cut.incomplete_content
    assert incomplete.type == "incomplete_text"
    assert incomplete.text
    assert LONG.startswith(incomplete.text)
    rest = fake.send([*HELLO, assistant(cut)], model="claude-opus-5-6", **resuming(cut))
    assert (outline(rest), rest.incomplete_content) == (f"{LONG} | end_turn", [])


@pytest.mark.parametrize("ending, max_tokens", [([], 50), ([{"stop": "max_tokens"}], 999)])
def test_a_cut_call_is_resumed_beside_unanswered_ones(start, ending, max_tokens):
    fake = start({"together": [call(), call(text=LONG)]}, *ending, {"say": "Done."})
    cut = fake.send(HELLO, tools=[LOOK], max_tokens=max_tokens, **RESUMABLE)
    assert outline(cut) == "tool_use | max_tokens"
    [incomplete] = cut.incomplete_content
    assert (incomplete.type, incomplete.name) == ("incomplete_tool_use", "look")
    assert incomplete.partial_json.startswith('{"text": "Mind')

    history = [*HELLO, assistant(cut)]
    rest = fake.send(history, tools=[LOOK], **resuming(cut))
    assert (outline(rest), rest.content[0].input) == ("tool_use | tool_use", {"text": LONG})
    history += [assistant(rest), user(results(cut) + results(rest))]
    assert outline(fake.send(history, tools=[LOOK], **RESUMABLE)) == "Done. | end_turn"


def test_the_errors_of_resumption(start):
    fake = start({"say": "One."}, {"stop": "pause_turn"}, {"say": "Two."})
    paused = fake.send(HELLO, **RESUMABLE)
    history, request = [*HELLO, assistant(paused)], resuming(paused)
    forged = {**RESUMABLE, "resumption": {"type": "enabled", "token": "forged"}}
    edited = [*HELLO, {"role": "assistant", "content": "Edited."}]
    assert fake.error_code(history, **RESUMABLE) == "resumption_token_required"
    assert fake.error_code(history, **forged) == "resumption_token_invalid"
    assert fake.error_code(edited, **request) == "resumption_request_changed"
    assert "`model`" in fake.refusal(history, model="claude-opus-5", **request)["message"]
    disabled = {**RESUMABLE, "resumption": {"type": "disabled"}}
    assert "prefill" in fake.refusal(edited, **disabled)["message"]

    fake.advance(24 * 3600 - 1)
    assert outline(fake.send(history, max_tokens=55, **request)) == "Two. | end_turn"
    fake.advance(1)
    assert fake.error_code(history, **request) == "resumption_token_unusable"


def test_another_model_takes_over_with_a_resumption_token(start):
    fake = start(CYBER, {"say": "Here."})
    refused = fake.send(HELLO, model="claude-fable-5-2", **RESUMABLE)
    assert refused.stop_details.resumption.type == "available_on_other_model"
    request = resuming(refused)
    assert outline(fake.send(HELLO, model="claude-opus-5", **request)) == "Here. | end_turn"
    code = fake.error_code(HELLO, model="claude-fable-5-2", **request)
    assert code == "resumption_request_changed"


@pytest.mark.parametrize("threading", [{}, {"thread": False}])
def test_the_sdk_resumes_by_itself(start, threading):
    pause = {"advisor": {"advice": "Go.", "pause": True}}
    timeout = {"stop": "server_timeout"}
    fake = start({"think": "Hm."}, pause, {"say": "One."}, timeout, {"think": "So."}, {"say": "2."})
    client = fake.client.with_options(middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=5)])
    runner = client.beta.messages.tool_runner(
        model="claude-opus-5-5",
        max_tokens=999,
        messages=HELLO,
        tools=[ADVISOR],
        betas=[ADVISOR_BETA],
        stream=fake.streams,
        **threading,
    )
    assert outline(runner.until_done()).endswith("One. | thinking | 2. | end_turn")
    assert [exchange["response"]["status"] for exchange in fake.exchanges()] == [200] * 3


def test_a_failure_can_have_an_error_code(start):
    fake = start({"fail": {"status": 429, "error_code": "enforced_spend_limit_reached"}})
    assert fake.error_code(HELLO) == "enforced_spend_limit_reached"


@pytest.mark.parametrize(
    "reading, second", [("per_request", "redacted_result"), ("per_turn", "tool_result_error")]
)
def test_the_two_readings_of_max_uses(start, reading, second):
    consult = {"advisor": {"advice": "Go."}}
    fake = start(consult, call(), consult, {"say": "Done."}, max_uses=reading)
    request = {"tools": [LOOK, {**ADVISOR, "max_uses": 1}], "betas": [ADVISOR_BETA]}
    history = list(HELLO)
    fake.converse(history, **request)
    assert fake.notes() == ""
    assert fake.converse(history, **request).content[1].content.type == f"advisor_{second}"
    assert ("per_turn" in fake.notes()) == (reading == "per_request")
    next_turn = fake.send([*history, user("Again")], **request)
    assert next_turn.content[1].content.type == "advisor_redacted_result"
