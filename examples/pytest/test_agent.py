"""Run with: mockvisor exec -- pytest -n auto"""

import json
import os
import urllib.request

import anthropic
import pytest

FAKE = os.environ["ANTHROPIC_BASE_URL"]
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}


def ask(client, question):
    """The code under test."""
    messages = [{"role": "user", "content": question}]
    while True:
        reply = client.beta.messages.create(
            model="claude-sonnet-5",
            max_tokens=1024,
            betas=["advisor-tool-2026-03-01"],
            tools=[ADVISOR],
            messages=messages,
        )
        if reply.stop_reason != "pause_turn":
            return reply.content[-1].text
        messages.append({"role": "assistant", "content": reply.content})


@pytest.fixture
def client(steps):
    """A client on a sandbox of its own, which plays the test's steps."""
    script = json.dumps({"otherwise": steps}).encode()
    with urllib.request.urlopen(f"{FAKE}/_mock/sandboxes", script) as response:
        sandbox = json.load(response)
    yield anthropic.Anthropic(base_url=sandbox["base_url"], api_key=sandbox["api_key"])
    urllib.request.urlopen(urllib.request.Request(f"{FAKE}/_mock/sandboxes/{sandbox['id']}", method="DELETE"))


@pytest.mark.parametrize(
    "steps",
    [
        [{"advisor": {"advice": "Keep it simple."}}, {"say": "Done."}],
        [{"advisor": {"advice": "Keep it simple.", "pause": True}}, {"say": "Done."}],
        [{"advisor": {"error": "overloaded"}}, {"say": "Done."}],
        [{"fail": {"status": 529, "retry_after_ms": 10}}, {"say": "Done."}],
    ],
)
def test_the_agent_gets_its_answer(client):
    assert ask(client, "Build a pool.") == "Done."
