"""Gives a `mockvisor` binary a broad workload, from which the compiler learns what to optimise.

`build` runs this between its two stages, with the path of the binary and a folder for the profiles.
None of it is taken from the benchmarks.
"""

import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
HEADERS = {
    "content-type": "application/json",
    "x-api-key": "training",
    "anthropic-version": "2023-06-01",
    "anthropic-beta": "advisor-tool-2026-03-01",
}
# Tool results are source files, as a coding agent's are.
SOURCES = [path.read_text(encoding="utf-8")[:6000] for path in sorted((ROOT / "src").rglob("*.rs"))]
ANSWER = "The function reads its arguments, checks them, and returns an error that names the place. " * 3
READ = {
    "name": "read_file",
    "description": "Reads a file",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}
CALL = {"tool": {"name": "read_file", "input": {"path": "src/main.rs"}}}
ADVICE = {"advisor": {"advice": "Read the callers first, and then the tests."}}
SCRIPT = {
    "turns": [
        {"when": {"user_says": "Review"}, "steps": [ADVICE, *[CALL] * 30, {"say": ANSWER}]},
        {"when": {"user_says": "Plan"}, "steps": [ADVICE, {"say": ANSWER}]},
    ],
    "otherwise": [{"say": ANSWER}],
}


def post(connection: http.client.HTTPConnection, request: dict[str, Any]) -> bytes:
    connection.request("POST", "/v1/messages", json.dumps(request), HEADERS)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise SystemExit(f"error: the fake refused a training request: {body.decode()}")
    return body


def converse(connection: http.client.HTTPConnection, request: dict[str, Any]) -> None:
    """Plays one turn to its end, and streams each request too."""
    for source in itertools.cycle(SOURCES):
        post(connection, {**request, "stream": True})
        content = json.loads(post(connection, request))["content"]
        calls = [block["id"] for block in content if block["type"] == "tool_use"]
        if not calls:
            return
        results = [{"type": "tool_result", "tool_use_id": call, "content": source} for call in calls]
        request["messages"] += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": results},
        ]


def chat(connection: http.client.HTTPConnection) -> None:
    """Mostly short requests, as in a test suite, and now and then a long run of an agent."""
    for number in range(8000):
        task = "Review" if number % 200 == 0 else ["Plan", "Explain", "Name"][number % 3]
        request: dict[str, Any] = {
            "model": ["claude-sonnet-5", "claude-haiku-4-5"][number % 2],
            "max_tokens": 2048,
            "messages": [{"role": "user", "content": f"{task} change {number}."}],
        }
        if task in ("Review", "Plan"):
            advisor = ["claude-opus-5", "claude-opus-4-8"][number // 2 % 2]
            request["tools"] = [READ, {"type": "advisor_20260301", "name": "advisor", "model": advisor}]
        if number % 5 == 0:
            request["system"] = "You are a careful engineer."
        converse(connection, request)


def use_one_core() -> None:
    if sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def serve(binary: str, scratch: Path, profiles: Path) -> None:
    script = scratch / "script.json"
    script.write_text(json.dumps(SCRIPT))
    command = [binary, "serve", str(script), "--port", "0", "--quiet", "--until-stdin-closes"]
    environment = {**ENVIRONMENT, "LLVM_PROFILE_FILE": str(profiles / "serve-%p.profraw")}
    # The profile is written at a clean exit, which closing its stdin brings about.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as server:
        assert server.stdout
        chat(http.client.HTTPConnection(server.stdout.readline().strip().split("//")[1]))


def main(binary: str, profiles: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        serve(binary, Path(scratch), profiles)
        for words in (["run"], ["fuzz", "--seed", "1"], ["run", "--client", "anthropic-typescript"]):
            command = [binary, *words]
            ended = subprocess.run(
                command, cwd=scratch, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=False
            )
            # A real client has findings, and exits with 1.
            if ended.returncode > ("--client" in words):
                raise SystemExit(f"error: `{' '.join(command)}` exited with {ended.returncode}.")
        # On one core the fake uses another scheduler.
        use_one_core()
        serve(binary, Path(scratch), profiles)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
