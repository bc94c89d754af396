"""Thinking that is sent back: its signature, and the prefix that it is bound to."""

import copy

import anthropic
import pytest
from conversation import ADVISOR, ADVISOR_BETA, LOOK, assistant, outline, user

BETA = "thinking-binding-controls-2026-08-01"
THINKER = [{"think": "Let me weigh this up with care."}, {"say": "Yes."}]
BOUND = "The block is bound to a different conversation"


def behavior(name):
    return {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": name}}


def three_turns(fake, **request):
    history = []
    for question in ["One?", "Two?", "Three?"]:
        history.append(user(question))
        fake.converse(history, **request)
    return [*history, user("Four?")]


def transformations(reply):
    return [(entry.type, entry.path, entry.reason) for entry in reply.input_transformations]


def without_thinking(history, *indexes):
    history = copy.deepcopy(history)
    for index in indexes:
        del history[index]["content"][0]
    return history


def test_a_changed_prefix_is_refused(start):
    fake = start(*THINKER)
    advisor = {**ADVISOR, "model": "claude-fable-5-2"}
    request = {
        "model": "claude-fable-5-2",
        "system": "Be brief.",
        "tools": [LOOK, advisor],
        "betas": [ADVISOR_BETA],
    }
    history = three_turns(fake, **request)
    for change in [
        {"system": "Be long."},
        {"tools": [LOOK]},
        {"tools": [LOOK, {**advisor, "max_uses": 1}]},
        {"tools": [{**LOOK, "description": "Looks."}, advisor]},
    ]:
        error = fake.refusal(history, **{**request, **change})
        assert error["message"].startswith("messages.1.content.0: Invalid `signature`")
        assert BOUND in error["message"]
        assert BETA in error["message"]
        assert "details" not in error

    history[2] = user("Two, edited?")
    error = fake.refusal(history, **{**request, "betas": [ADVISOR_BETA, BETA]})
    assert error["message"].startswith("messages.3.content.0: ")
    assert BETA not in error["message"]
    assert outline(fake.send(without_thinking(history, 3, 5), **request)).endswith("end_turn")


def test_what_is_no_part_of_the_prefix_may_change(start):
    fake = start(*THINKER)
    history = three_turns(fake, model="claude-opus-5-6", system="Be brief.", tools=[LOOK])
    mark = {"cache_control": {"type": "ephemeral"}}
    history[0] = user([{"type": "text", "text": "One?", **mark}])
    history[1]["content"][0]["thinking"] = "Something else."
    reply = fake.send(
        history,
        model="claude-opus-5-6",
        system=[{"type": "text", "text": "Be brief."}],
        tools=[{**LOOK, **mark}, {**LOOK, "name": "later", "defer_loading": True}],
        max_tokens=999,
        output_config={"effort": "low"},
        betas=[BETA],
    )
    assert reply.input_transformations == []


def test_thinking_comes_back_as_an_unbroken_run(start):
    fake = start(*THINKER)
    history = three_turns(fake, model="claude-opus-5-6")
    for left_out in [[1], [5], [1, 3], [1, 5], [1, 3, 5]]:
        fake.send(without_thinking(history, *left_out), model="claude-opus-5-6")
    error = fake.refusal(without_thinking(history, 3), model="claude-opus-5-6")
    assert error["message"].startswith("messages.5.content.0: ")


def test_a_thought_is_bound_to_its_own_message_too(start):
    fake = start({"say": "First."}, {"advisor": {"advice": "Go."}}, *THINKER)
    request = {"model": "claude-opus-5-5", "tools": [ADVISOR], "betas": [ADVISOR_BETA, BETA]}
    history = [user("One?")]
    fake.converse(history, **request)
    history.append(user("Two?"))
    assert fake.send(history, **request).input_transformations == []
    del history[1]["content"][1:3]
    assert transformations(fake.send(history, **request)) == [
        ("thinking_mismatch_allowed", "messages.1.content.1", "prefix_binding_mismatch")
    ]


def test_drop_block_drops_unbilled_and_later_thinking_is_valid(start):
    fake = start(*THINKER)
    history = three_turns(fake, model="claude-opus-5-6")
    request = {"model": "claude-opus-5-6", "system": "New.", "betas": [BETA]}
    stripped = fake.send(without_thinking(history, 1, 3, 5), **request)
    reply = fake.converse(history, thinking=behavior("drop_block"), **request)
    assert transformations(reply) == [
        ("thinking_dropped", f"messages.{index}.content.0", "prefix_binding_mismatch") for index in [1, 3, 5]
    ]
    assert reply.usage.input_tokens == stripped.usage.input_tokens

    history.append(user("Five?"))
    later = fake.send(history, thinking=behavior("drop_block"), **request)
    assert transformations(later) == transformations(reply)


def test_where_it_depends_on_the_account_a_script_chooses(start):
    lenient, strict = start(*THINKER), start(*THINKER, prefix_mismatch="error")
    history = three_turns(lenient, model="claude-opus-5-5")
    changed = {"model": "claude-opus-5-5", "system": "New."}
    assert lenient.send(history, **changed).input_transformations is None
    assert "prefix_mismatch: error" in lenient.notes()
    assert BOUND in strict.refusal(history, **changed)["message"]
    asked = {"thinking": behavior("error"), "betas": [BETA], **changed}
    assert BOUND in lenient.refusal(history, **asked)["message"]
    with pytest.raises(anthropic.BadRequestError, match=BOUND):
        lenient.client.beta.messages.count_tokens(messages=history, **asked)

    older = three_turns(strict, model="claude-sonnet-5")
    assert strict.send(older, system="New.", betas=[BETA]).input_transformations == []


def test_a_batch_item_is_not_refused_by_default(start):
    fake = start(*THINKER, batch_takes_ms=0)
    history = three_turns(fake, model="claude-opus-5-6")
    params = {"model": "claude-opus-5-6", "max_tokens": 99, "system": "New.", "messages": history}
    batch = fake.client.messages.batches.create(requests=[{"custom_id": "a", "params": params}])
    [item] = fake.client.messages.batches.results(batch.id)
    assert item.result.type == "succeeded"


def test_another_model_drops_what_it_cannot_read(start):
    fake = start(*THINKER)
    history = three_turns(fake, model="claude-fable-5-2")[:3]
    assert transformations(fake.send(history, model="claude-opus-5-6", betas=[BETA])) == [
        ("thinking_dropped", "messages.1.content.0", "model_binding_mismatch")
    ]


def test_the_signature_carries_the_thought(start):
    fake = start(*THINKER)
    history = three_turns(fake)
    billed = fake.send(history).usage.input_tokens
    assert billed > fake.send(without_thinking(history, 1)).usage.input_tokens
    history[5]["content"][0]["thinking"] = "Edited at length. " * 50
    assert fake.send(history).usage.input_tokens == billed

    first, second = history[1]["content"][0], history[3]["content"][0]
    for blocks, problem in [
        ([first, first], "cannot be modified"),
        ([first, second], "cannot be modified"),
        ([{**first, "thinking": "Hm.", "signature": ""}], "Invalid `signature`"),
        ([{**first, "thinking": "", "signature": ""}], "must contain thinking"),
    ]:
        spoiled = [history[0], {"role": "assistant", "content": blocks}, *history[2:]]
        assert problem in fake.refusal(spoiled)["message"]


def test_a_paused_turn_may_be_sent_back_as_one_message(start):
    fake = start(*THINKER, {"stop": "pause_turn"}, {"think": "More."}, {"say": "Done."})
    history = [user("One?")]
    fake.converse(history, model="claude-opus-5-6")
    history[1]["content"] += assistant(fake.send(history, model="claude-opus-5-6"))["content"]
    assert len(history[1]["content"]) == 4
    fake.send([*history, user("Two?")], model="claude-opus-5-6")


def test_what_a_thinking_block_shows_depends_on_the_model(start):
    fake = start(*THINKER)
    question = [user("One?")]
    shown = {"type": "adaptive", "display": "summarized"}
    assert fake.send(question).content[0].thinking == ""
    assert fake.send(question, thinking=shown).content[0].thinking == THINKER[0]["think"]
    older = fake.send(question, model="claude-opus-4-6", thinking={"type": "adaptive"})
    assert older.content[0].thinking == THINKER[0]["think"]
    assert older.usage.output_tokens_details.thinking_tokens > 0
    assert fake.send(question, model="claude-opus-4-6").usage.output_tokens_details is None


def test_thinking_is_skipped_under_a_forced_tool_and_after_a_prefill(start):
    fake = start(*THINKER)
    forced = fake.send([user("One?")], tools=[LOOK], tool_choice={"type": "any"})
    assert outline(forced) == "tool_use | tool_use"
    prefilled = fake.send(
        [user("One?"), {"role": "assistant", "content": "Well,"}],
        model="claude-haiku-4-5",
        thinking={"type": "enabled", "budget_tokens": 1024},
    )
    assert outline(prefilled) == "Yes. | end_turn"


def test_one_token_is_too_few_for_all_but_the_shortest_text(start):
    assert outline(start({"say": "5"}).send([user("One?")], max_tokens=1)).startswith("5 | ")
    fake = start(*THINKER)
    assert outline(fake.send([user("One?")], max_tokens=1)) == "max_tokens"
    assert outline(fake.send([user("One?")], max_tokens=3)) == "thinking | max_tokens"
