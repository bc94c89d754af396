"""Context edits and compaction."""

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
    turns,
    user,
)

EDITS_BETA = "context-management-2025-06-27"
ON_DEMAND = {"betas": ["compact-2026-09-04"]}
SUMMARIZE = {"compaction": {"type": "summarize"}, **ON_DEMAND}
PAGE = "A line of the file. " * 200
HUGE = "word " * 40_000
NUMBERED = turns(*([{"say": f"Answer {number}."}] for number in range(1, 5)))


def editing(*edits, betas=()):
    return {"context_management": {"edits": list(edits)}, "betas": [EDITS_BETA, *betas]}


def compacting(betas=(), **options):
    trigger = {"type": "input_tokens", "value": 50_000}
    edit = {"type": "compact_20260112", "trigger": trigger, **options}
    return {"context_management": {"edits": [edit]}, "betas": ["compact-2026-01-12", *betas]}


def clearing(trigger=1, keep=1, **options):
    return {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": trigger},
        "keep": {"type": "tool_uses", "value": keep},
        **options,
    }


def after_calls(fake, count, content=PAGE, **request):
    history = [user("Hello")]
    for _ in range(count):
        reply = fake.send(history, **request)
        history += [assistant(reply), user(results(reply, content))]
    return history


def applied(reply):
    return [edit.to_dict() for edit in reply.context_management.applied_edits]


def test_old_tool_results_are_cleared(start):
    fake = start(call(text=PAGE), call("run"), call(), call(), {"say": "Done."})
    tools = [LOOK, {**LOOK, "name": "run"}]
    history = after_calls(fake, 4, tools=tools)
    whole = fake.send(history, tools=tools).usage.input_tokens

    def cleared(**options):
        reply = fake.send(history, tools=tools, **editing(clearing(**options)))
        [edit] = applied(reply) or [{"cleared_tool_uses": 0, "cleared_input_tokens": 0}]
        assert reply.usage.input_tokens == whole - edit["cleared_input_tokens"]
        assert outline(reply) == "Done. | end_turn"
        return edit["cleared_tool_uses"], edit["cleared_input_tokens"]

    uses, tokens = cleared()
    assert uses == 3
    assert cleared(trigger=4) == (0, 0)
    assert cleared(keep=3) == (1, tokens / 3)
    assert cleared(exclude_tools=["look"]) == (1, tokens / 3)
    assert cleared(clear_tool_inputs=True)[1] > tokens + 1000
    assert cleared(clear_tool_inputs=["run"])[1] < tokens + 10
    assert cleared(clear_at_least={"type": "input_tokens", "value": tokens}) == (3, tokens)
    assert cleared(clear_at_least={"type": "input_tokens", "value": tokens + 1}) == (0, 0)

    count = fake.client.beta.messages.count_tokens(
        model="claude-sonnet-5", messages=history, tools=tools, **editing(clearing())
    )
    assert count.context_management.original_input_tokens == whole
    assert count.input_tokens == whole - tokens


def test_the_window_holds_the_edited_prompt(start):
    fake = start(call(), call(), {"say": "Done."})
    history = after_calls(fake, 2, HUGE * 3, tools=[LOOK])
    request = {"model": "claude-haiku-4-5", "tools": [LOOK]}
    fake.send(history, **request, **editing(clearing(keep=1)))
    error = fake.refusal(history, **request, **editing(clearing(keep=2)))
    assert error["message"].startswith("prompt is too long")


def test_old_thinking_is_cleared(start):
    fake = start({"think": PAGE}, {"say": "Yes."})
    history = [user("One?")]
    for question in ["Two?", "Three?", "Four?"]:
        fake.converse(history)
        history.append(user(question))
    edit = {"type": "clear_thinking_20251015"}
    assert applied(fake.send(history, **editing({**edit, "keep": "all"}))) == []
    for kept in [1, 2]:
        keep = {"type": "thinking_turns", "value": kept}
        [entry] = applied(fake.send(history, **editing({**edit, "keep": keep})))
        assert entry["cleared_thinking_turns"] == 3 - kept
        assert entry["cleared_input_tokens"] > 1000 * (3 - kept)


def test_the_advisor_reads_and_caches_the_edited_prompt(start):
    consult = {"advisor": {"advice": "Go."}}
    fake = start(call(), consult, call(), consult, {"say": "Done."})
    tools = [LOOK, {**ADVISOR, "caching": {"type": "ephemeral"}}]
    history = after_calls(fake, 2, tools=tools, betas=[ADVISOR_BETA])
    edited, whole = (
        fake.send(history, tools=tools, **request).usage.iterations[1]
        for request in [editing(clearing(), betas=[ADVISOR_BETA]), {"betas": [ADVISOR_BETA]}]
    )
    assert edited.cache_read_input_tokens == 0 < whole.cache_read_input_tokens
    read_whole = whole.cache_read_input_tokens + whole.cache_creation_input_tokens
    assert edited.cache_creation_input_tokens < read_whole - 1000


@pytest.mark.parametrize("drops_old_messages", [False, True])
def test_compaction_at_the_threshold(start, drops_old_messages):
    fake = start(**NUMBERED, summary="It was long.")
    history = [user("One?")]
    assert outline(fake.converse(history, **compacting())) == "Answer 1. | end_turn"
    history.append(user(HUGE))
    reply = fake.converse(history, **compacting())
    assert outline(reply) == "compaction | Answer 2. | end_turn"
    assert reply.content[0].content.startswith("It was long.")
    assert iterations(reply) == ["compaction", "message"]
    assert reply.usage.iterations[0].input_tokens > 50_000
    assert reply.usage.input_tokens < 100

    history = [*history[-1 if drops_old_messages else 0 :], user("Three?")]
    reply = fake.send(history, **compacting())
    assert outline(reply) == "Answer 3. | end_turn"
    assert reply.usage.input_tokens < 100


@pytest.mark.parametrize("kept_before, put_back", [(3, 0), (0, 0), (0, 1), (0, 3)])
def test_a_pause_after_compaction(start, kept_before, put_back):
    fake = start(**NUMBERED)
    request = compacting(pause_after_compaction=True)
    history = [user(HUGE), {"role": "assistant", "content": "Answer 1."}, user("Two?")]
    paused = fake.send(history, **request)
    assert outline(paused) == "compaction | compaction"
    assert iterations(paused) == ["compaction"]
    assert (paused.usage.input_tokens, paused.usage.output_tokens) == (0, 0)

    recent = [user("One?"), *history[1:]][3 - put_back :]
    history = [*history[:kept_before], assistant(paused), *recent]
    assert outline(fake.converse(history, **request)) == "Answer 2. | end_turn"
    assert outline(fake.send([*history, user("Three?")], **request)) == "Answer 3. | end_turn"


@pytest.mark.parametrize("pauses", [False, True])
@pytest.mark.parametrize("betas", [[], ["task-budgets-2026-03-13"]])
def test_a_script_forces_a_compaction(start, pauses, betas):
    steps = [call(), {"compact": {"summary": "So far, so good."}}, {"say": "Done."}]
    fake = start(**turns([{"say": "Hi."}], steps, [{"say": "Bye."}]))
    request = {"tools": [LOOK], **compacting(betas, pause_after_compaction=pauses)}
    history = [user("One?"), {"role": "assistant", "content": "Hi."}, user("Two?")]
    fake.converse(history, **request)
    assert outline(fake.send(history, tools=[LOOK])) == "Done. | end_turn"
    reply = fake.send(history, **request)
    assert reply.content[0].content == "So far, so good."
    assert bool(reply.content[0].encrypted_content) == bool(betas)

    history = [reply.to_param()]
    if pauses:
        reply = fake.converse(history, **request)
    assert outline(reply).endswith("Done. | end_turn")
    assert outline(fake.send([*history, user("Three?")], **request)) == "Bye. | end_turn"


def test_a_server_result_can_take_the_prompt_over_the_trigger(start):
    fake = start({"advisor": {"advice": HUGE}}, {"advisor": {"advice": "Go."}}, {"say": "Done."})
    reply = fake.send([user("Hello")], tools=[ADVISOR], **compacting([ADVISOR_BETA]))
    assert [block.type for block in reply.content].index("compaction") == 2
    consultations = [call for call in reply.usage.iterations if call.type == "advisor_message"]
    assert consultations[1].input_tokens < 5000


def test_a_failed_compaction_does_nothing(start):
    fake = start()

    def history(content):
        blocks = [{"type": "compaction", "content": content}, {"type": "text", "text": "Hi."}]
        return [user(PAGE), {"role": "assistant", "content": blocks}, user("Go on")]

    assert fake.send(history(None), **compacting()).usage.input_tokens > 1000
    assert fake.send(history("Short."), **compacting()).usage.input_tokens < 100
    assert fake.refusal(history(""), **compacting())["status"] == 400


def test_how_the_two_kinds_of_summary_stream(start):
    fake = start()
    kinds = [event["type"] for event in fake.events([user("Hello")], **SUMMARIZE)]
    assert "content_block_delta" not in kinds
    events = fake.events([user(HUGE)], **compacting(pause_after_compaction=True))
    assert events[1]["content_block"] == {"type": "compaction", "content": None}
    assert [event["delta"]["type"] for event in events[2:-3]] == ["compaction_delta"]


@pytest.mark.parametrize("role", ["assistant", "user"])
def test_compaction_on_demand_keeps_the_place(start, role):
    fake = start(**NUMBERED, summary="Two were asked.")
    history = [user("One?")]
    fake.converse(history)
    history.append(user("Two?"))
    unanswered = fake.send(history, **SUMMARIZE)
    assert outline(unanswered) == "compaction | compaction"
    assert unanswered.content[0].content == "Two were asked."
    assert (iterations(unanswered), unanswered.usage.input_tokens) == (["compaction"], 0)
    compacted = [{**assistant(unanswered), "role": role}]
    assert outline(fake.converse(compacted, **ON_DEMAND)) == "Answer 2. | end_turn"

    compacted = [{**assistant(fake.send(compacted, **SUMMARIZE)), "role": role}, user("Three?")]
    assert outline(fake.converse(compacted, **ON_DEMAND)) == "Answer 3. | end_turn"
    assert outline(fake.send([*compacted, user("Four?")], **ON_DEMAND)) == "Answer 4. | end_turn"


def test_the_errors_of_compaction_on_demand(start):
    fake = start(call())
    question = user("Hello")
    [block] = assistant(fake.send([question], **SUMMARIZE))["content"]
    for code, messages in [
        ("block_misplaced", [question, {"role": "assistant", "content": [block]}, question]),
        ("block_ambiguous", [user([block, block])]),
        ("signature_invalid", [user([{**block, "signature": block["signature"][4:]}])]),
        ("content_mismatch", [user([{**block, "content": "Edited."}])]),
    ]:
        assert fake.error_code(messages, **ON_DEMAND) == f"compaction_{code}"
    assert fake.error_code([user([block])], **SUMMARIZE) == "compaction_nothing_to_summarize"
    calling = [question, assistant(fake.send([question], tools=[LOOK]))]
    assert fake.error_code(calling, **SUMMARIZE) == "compaction_incomplete_turn"
    forced = fake.refusal([question], tools=[LOOK], tool_choice={"type": "any"}, **SUMMARIZE)
    assert "tool_choice" in forced["message"]


def test_thinking_that_is_kept_after_a_summary_stays_valid(start):
    fake = start({"think": "Hm."}, {"say": "Yes."})
    request = {"model": "claude-opus-5-6", **ON_DEMAND}
    history = [user("One?")]
    for question in ["Two?", "Three?"]:
        fake.converse(history, **request)
        history.append(user(question))
    summary = fake.send(history[:2], compaction={"type": "summarize"}, **request)
    compacted = [assistant(summary), *history[2:]]
    fake.converse(compacted, **request)
    fake.send([*compacted, user("Four?")], **request)


def run(fake, result, on_first_reply=lambda runner: None, **request):
    @anthropic.beta_tool
    def look(path: str) -> str:
        """Looks."""
        return result if path == "a" else "Seen."

    runner = fake.client.beta.messages.tool_runner(
        model="claude-opus-5-6",
        max_tokens=999,
        messages=[user("Hello")],
        tools=[look],
        stream=fake.streams,
        max_iterations=9,
        **request,
    )
    outlines = []
    for reply in runner:
        outlines.append(outline(reply.get_final_message() if fake.streams else reply))
        if len(outlines) == 1:
            on_first_reply(runner)
    return outlines


AGENT = [
    {"think": "First."},
    call(path="a"),
    {"if": {"result_says": "word", "then": [{"think": "Next."}, call(path="b")]}},
    {"say": "Done."},
]


def test_the_tool_runner_across_a_compaction_on_demand(start):
    outlines = run(start(*AGENT), "word", lambda runner: runner.compact_before_next_turn(), **ON_DEMAND)
    calling = "thinking | tool_use | tool_use"
    assert outlines == [calling, "compaction | compaction", calling, "Done. | end_turn"]


@pytest.mark.parametrize("pauses", [False, True])
def test_the_tool_runner_across_a_compaction_at_the_threshold(start, pauses):
    outlines = run(start(*AGENT), HUGE, **compacting(pause_after_compaction=pauses))
    calling = "thinking | tool_use | tool_use"
    middle = ["compaction | compaction", calling] if pauses else [f"compaction | {calling}"]
    assert outlines == [calling, *middle, "Done. | end_turn"]
