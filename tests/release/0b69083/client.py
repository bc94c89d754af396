"""A small client, as an adapter of protocol 1 or, given questions as arguments, as an app.

It never resumes a pause, which its known failures say.
"""

import json
import os
import sys
import urllib.request

ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}


def ask(base_url, api_key, settings, history, question):
    history.append({"role": "user", "content": question})
    headers = {
        "content-type": "application/json",
        "x-api-key": api_key,
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "advisor-tool-2026-03-01",
    }
    body = json.dumps({**settings, "messages": history}).encode()
    with urllib.request.urlopen(urllib.request.Request(f"{base_url}/v1/messages", body, headers)) as response:
        reply = json.load(response)
    history.append({"role": "assistant", "content": reply["content"]})
    return reply


def text_of(reply):
    return "".join(block["text"] for block in reply["content"] if block["type"] == "text")


def adapter():
    print(json.dumps({"protocol": 1, "client": "pack", "version": "1.0", "supports": ["usage"]}), flush=True)
    for line in sys.stdin:
        case, history, turns = json.loads(line), [], []
        for turn in case["turns"]:
            settings = {"model": case["model"], "max_tokens": case["max_tokens"]}
            if turn["advisor"]:
                settings["tools"] = [turn["advisor"]]
            reply = ask(case["base_url"], case["api_key"], settings, history, turn["user"])
            ending = {"outcome": "completed", "stop_reason": reply["stop_reason"]}
            turns.append({**ending, "text": text_of(reply), "usage": [reply["usage"]]})
        print(json.dumps({"id": case["id"], "turns": turns}), flush=True)


def app(questions):
    settings = {"model": "claude-sonnet-5", "max_tokens": 2048, "tools": [ADVISOR]}
    settings["thinking"] = {"type": "adaptive"}
    base_url, api_key, history = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"], []
    for question in questions:
        print(text_of(ask(base_url, api_key, settings, history, question)))


if len(sys.argv) > 1:
    app(sys.argv[1:])
else:
    adapter()
