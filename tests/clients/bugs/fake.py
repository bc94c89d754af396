"""What the Python scripts here share: sandboxes of the fake at FAKE_URL, and a loop over a script's bugs."""

import json
import os
import sys
from contextlib import contextmanager
from urllib.request import urlopen

URL = os.environ["FAKE_URL"]
MODEL = "claude-sonnet-5"
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
CODE = {"type": "code_execution_20250825", "name": "code_execution"}

BINDING_MODEL = "claude-opus-5-5"
STALE = "bound to a different conversation"

THOUGHT = "[think: Hm., say: Done.]"
CLOSED_EARLY = "[say: This is the whole answer., cut: {how: close, at: middle}]"
CUT_CALL = "[tool: {name: erase, input: {path: build/cache}}, stop: max_tokens]"
REFUSED_CALL = "[tool: {name: erase, input: {path: build}}, stop: refusal]"
UNKNOWN_BLOCK = "[say: One., raw: {type: future_block}, say: Two.]"
_ERASE = "tool: {name: erase, input: {path: build}}"
_CODE = "server_tool: {name: bash_code_execution, error: unavailable}"
CODE_BESIDE_CALL = f"[together: [{_CODE}, {_ERASE}], say: Done.]"
SEARCH_THEN_ERROR = f"[together: [web_search: {{query: q}}, {_ERASE}], fail: {{status: 403}}, say: Done.]"
_CITATION = "{type: web_search_result_location, cited_text: Yes., url: u, title: t, encrypted_index: QQ==}"
WEB_CITATION = f"[web_search: {{query: q}}, raw: {{type: text, text: Yes., citations: [{_CITATION}]}}]"


def sandbox(steps, **settings):
    """The base URL of a new sandbox, which plays these steps in its first turn, and then says "Next."."""
    more = "".join(f", {key}: {json.dumps(value)}" for key, value in settings.items())
    script = f"{{turns: [steps: {steps}], otherwise: [say: Next.]{more}}}"
    return json.load(urlopen(f"{URL}/_mock/sandboxes", script.encode()))["base_url"]


def exchanges(url):
    return json.load(urlopen(url.replace("/s/", "/_mock/sandboxes/") + "/transcript"))["exchanges"]


def sent(url):
    """The body of each request."""
    return [exchange["request"]["body"] for exchange in exchanges(url)]


def echoed(url):
    """The assistant's blocks in the last request."""
    replies = [message["content"] for message in sent(url)[-1]["messages"] if message["role"] == "assistant"]
    return [block for reply in replies for block in ([{"type": "text"}] if isinstance(reply, str) else reply)]


def echoed_types(url):
    return [block["type"] for block in echoed(url)]


@contextmanager
def raises(words):
    try:
        yield
    except Exception as error:
        assert words in f"{type(error).__name__}: {error}", error
    else:
        raise AssertionError(f"nothing was raised, where {words!r} was expected")


def bug(show):
    """Runs a function that asserts a bug. Its name starts with the check that finds the bug."""
    try:
        show()
        print(f"shown  {show.__name__}")
    except Exception as error:
        print(f"GONE   {show.__name__}: {error!r}"[:600])
    sys.stdout.flush()
