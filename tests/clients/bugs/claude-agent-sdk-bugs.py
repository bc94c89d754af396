import asyncio
import json
import tempfile

import claude_agent_sdk as sdk
from fake import MODEL, bug, echoed, echoed_types, sandbox, sent


@sdk.tool("look", "Looks.", {})
async def look(arguments):
    return {"content": [{"type": "text", "text": "ok " * arguments.get("words", 1)}]}


def ask(url, **more_env):
    """The result of one turn, from a program with an empty home that talks to nothing else."""

    async def result(home):
        env = {
            "HOME": home,
            "CLAUDE_CONFIG_DIR": home,
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
        }
        env |= {"CLAUDE_CODE_ENABLE_EXPERIMENTAL_ADVISOR_TOOL": "1"}
        env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", **more_env}
        options = sdk.ClaudeAgentOptions(
            model=MODEL,
            settings=json.dumps({"advisorModel": "claude-opus-5"}),
            tools=[],
            mcp_servers={"own": sdk.create_sdk_mcp_server("own", tools=[look])},
            allowed_tools=["mcp__own"],
            env=env,
            cwd=home,
        )
        async with sdk.ClaudeSDKClient(options) as client:
            await client.query("Hi.")
            return [message async for message in client.receive_response()][-1]

    with tempfile.TemporaryDirectory() as home:
        return asyncio.run(result(home))


@bug
def pause_resumed():
    url = sandbox("[advisor: {advice: Go., pause: true}, say: Done.]")
    assert ask(url).stop_reason == "pause_turn" and len(sent(url)) == 1


@bug
def server_blocks_kept():
    url = sandbox("[together: [advisor: {advice: Go.}, tool: {name: mcp__own__look}], say: Done.]")
    ask(url)
    assert echoed_types(url) == ["tool_use"]


@bug
def permanent_not_retried():
    url = sandbox("[fail: {status: 400}, say: Hello.]")
    ask(url)
    assert sent(url)[0] == sent(url)[1]


@bug
def empty_reply_accepted():
    url = sandbox("[stop: end_turn]")
    ask(url)
    assert len(sent(url)) == 2


@bug
def request_settings():
    url = sandbox("[fail: {status: 404}, say: Hello.]")
    ask(url)
    assert [request["stream"] for request in sent(url)] == [True, False]


@bug
def truncation_surfaced():
    url = sandbox("[tool: {name: mcp__own__look}, cut: close, say: Done.]")
    assert not ask(url).is_error and echoed_types(url) == ["tool_use"]


@bug
def tool_calls_kept():
    url = sandbox("[tool: {name: mcp__own__look, input: {id: 9007199254740993}}, say: Done.]")
    ask(url)
    assert echoed(url)[0]["input"] == {"id": 9007199254740992}


@bug
def tool_results_sent():
    url = sandbox("[tool: {name: mcp__own__look, input: {words: 22000}}, say: Done.]")
    ask(url)
    assert "saved to" in json.dumps(sent(url)[-1])


@bug
def refusal_not_repeated():
    url = sandbox("[refusal: {category: cyber}]")
    ask(url)
    assert sent(url)[0]["messages"] == sent(url)[1]["messages"] and sent(url)[1]["model"] == MODEL


@bug
def retries_limited():
    url = sandbox("[think: Let me see., cut: {how: error, at: delta_change}, say: Done.]")
    ask(url, CLAUDE_CODE_MAX_RETRIES="0")
    assert len(sent(url)) == 2
