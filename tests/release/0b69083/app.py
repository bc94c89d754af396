"""An app with one tool. Its arguments are a question and the tool's result.

With `forget` after them it drops the advice, and with `upload` it first uploads a file.
"""

import json
import os
import sys
import urllib.request

QUESTION, RESULT, *HABITS = sys.argv[1:]
TOOLS = [
    {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"},
    {"name": "deploy", "input_schema": {"type": "object"}},
]


def post(route, body, content_type="application/json"):
    headers = {
        "content-type": content_type,
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "advisor-tool-2026-03-01,files-api-2025-04-14",
    }
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + route, body.encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


if "upload" in HABITS:
    part = 'content-disposition: form-data; name="file"; filename="notes.txt"\r\ncontent-type: text/plain'
    post(
        "/v1/files",
        f"--cut\r\n{part}\r\n\r\nShip on Friday.\r\n--cut--\r\n",
        "multipart/form-data; boundary=cut",
    )

history = [
    {"role": "user", "content": [{"type": "text", "text": QUESTION, "cache_control": {"type": "ephemeral"}}]}
]
while True:
    settings = {"model": "claude-sonnet-5", "max_tokens": 2048, "tools": TOOLS}
    blocks = post("/v1/messages", json.dumps({**settings, "messages": history}))["content"]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    if not calls:
        break
    history.append({"role": "assistant", "content": calls if "forget" in HABITS else blocks})
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": RESULT} for call in calls]
    history.append({"role": "user", "content": results})
print(blocks[-1]["text"])
