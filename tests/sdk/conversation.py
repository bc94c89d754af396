"""A sandbox with its client and its clock, and short ways to hold a conversation in it."""

import json
import urllib.request

import anthropic
import pytest

LOOK = {"name": "look", "input_schema": {"type": "object"}}
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}
ADVISOR_BETA = "advisor-tool-2026-03-01"


class Fake:
    """Its `send` streams or not, so that a test shows both to give the same."""

    def __init__(self, server, script, *, streams):
        with urllib.request.urlopen(f"{server}/_mock/sandboxes", json.dumps(script).encode()) as response:
            sandbox = json.load(response)
        self.control = f"{server}/_mock/sandboxes/{sandbox['id']}"
        self.streams = streams
        self.client = anthropic.Anthropic(
            base_url=sandbox["base_url"],
            api_key="test",
            max_retries=0,
            _strict_response_validation=True,
        )

    def send(self, messages, **request):
        request = {"model": "claude-sonnet-5", "max_tokens": 4096, "messages": messages, **request}
        if not self.streams:
            return self.client.beta.messages.create(**request)
        with self.client.beta.messages.stream(**request) as stream:
            return stream.get_final_message()

    def converse(self, history, **request):
        """Sends the history, and adds the reply and the results of its calls."""
        reply = self.send(history, **request)
        history.append(assistant(reply))
        if results(reply):
            history.append(user(results(reply)))
        return reply

    def refusal(self, messages, **request):
        """The `error` of a request that must be refused."""
        with pytest.raises(anthropic.APIStatusError) as raised:
            self.send(messages, **request)
        return {"status": raised.value.status_code, **raised.value.body["error"]}

    def error_code(self, messages, **request):
        return self.refusal(messages, **request)["details"]["error_code"]

    def events(self, messages, **request):
        request = {"model": "claude-sonnet-5", "max_tokens": 4096, "messages": messages, **request}
        stream = self.client.beta.messages.create(stream=True, **request)
        return [event.to_dict() for event in stream]

    def advance(self, seconds):
        body = json.dumps({"advance_ms": seconds * 1000}).encode()
        urllib.request.urlopen(f"{self.control}/clock", body).close()

    def exchanges(self):
        with urllib.request.urlopen(f"{self.control}/transcript") as response:
            return json.load(response)["exchanges"]

    def notes(self):
        return " ".join(self.exchanges()[-1].get("notes", []))


def user(content):
    return {"role": "user", "content": content}


def assistant(reply):
    """With its blocks as plain data, which a test may edit."""
    blocks = [block.to_dict(exclude_none=True) for block in reply.content]
    return {"role": "assistant", "content": blocks}


def results(reply, content="ok"):
    calls = [block for block in reply.content if block.type == "tool_use"]
    return [{"type": "tool_result", "tool_use_id": call.id, "content": content} for call in calls]


def outline(reply):
    """Texts as they are, other blocks by type, then the stop reason."""
    blocks = [block.text if block.type == "text" else block.type for block in reply.content]
    return " | ".join([*blocks, reply.stop_reason])


def iterations(reply):
    return [iteration.type for iteration in reply.usage.iterations]


def turns(*entries):
    return {"turns": [{"steps": steps} for steps in entries]}


def call(name="look", **arguments):
    return {"tool": {"name": name, "input": arguments}}
