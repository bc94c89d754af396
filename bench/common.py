"""What the benchmarks share: the release binary, servers on loopback, request bodies and wrk."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ANSWER = "The pool closes its input, then waits.  " * 10
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}
HEADERS = {
    "content-type": "application/json",
    "x-api-key": "benchmark",
    "anthropic-version": "2023-06-01",
    "anthropic-beta": "advisor-tool-2026-03-01",
}
# Lua for wrk. It is fastest with no function to call, so one body is a case of its own.
ONE_BODY = 'wrk.body = io.open("bodies.jsonl"):read("*a")'
BODIES_IN_TURN = """
local all, sent = {}, 0
function init()
  for line in io.lines("bodies.jsonl") do all[#all + 1] = wrk.format(nil, nil, nil, line) end
end
function request()
  sent = sent + 1
  return all[sent % #all + 1]
end
"""
SERVER_CORE, LOAD_CORE = (str(core) for core in sorted(os.sched_getaffinity(0))[:2])
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1/messages"

    def post(self, body: bytes) -> str:
        with DIRECT.open(urllib.request.Request(self.url, body, HEADERS)) as response:
            return str(response.read().decode())

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def binary() -> str:
    """The one that MOCKVISOR names, such as one out of a wheel, or else a fresh release build."""
    if "MOCKVISOR" in os.environ:
        return os.environ["MOCKVISOR"]
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    return str(ROOT / "target/release/mockvisor")


@contextmanager
def serving(command: Sequence[object], pinned: bool = True) -> Iterator[Server]:
    """Runs a server that takes `--port`, and waits until it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pin = ["taskset", "-c", SERVER_CORE] if pinned else []
    words = [*pin, *map(str, command), "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} ended before it listened")
                time.sleep(0.0005)
            yield Server(process, port)
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def body(messages: list[Any] | None = None, **fields: Any) -> bytes:
    messages = messages or [{"role": "user", "content": "Build a worker pool."}]
    return json.dumps(
        {"model": "claude-sonnet-5", "max_tokens": 1024, "messages": messages, **fields}
    ).encode()


def tool_history(calls: int, result_lines: int) -> list[Any]:
    result = "".join(
        f'{line:4}  if err := pool.Submit("job"); err != nil {{\n' for line in range(result_lines)
    )
    messages: list[Any] = [{"role": "user", "content": "Build a worker pool."}]
    for number in range(calls):
        call = {
            "type": "tool_use",
            "id": f"toolu_{number}",
            "name": "read",
            "input": {"path": f"{number}.go"},
        }
        answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    return messages


def wrk(
    server: Server, requests: Sequence[bytes], connections: int, seconds: int, scratch: Path
) -> tuple[int, float]:
    """Sends the requests in turn, over and over. Returns how many were answered, and how many a second."""
    if not shutil.which("wrk"):
        raise SystemExit("`wrk` is not on PATH. Install it, as with `apt-get install wrk`.")
    (scratch / "bodies.jsonl").write_bytes(b"\n".join(requests))
    lines = ['wrk.method = "POST"', ONE_BODY if len(requests) == 1 else BODIES_IN_TURN]
    lines += [f'wrk.headers["{name}"] = "{value}"' for name, value in HEADERS.items()]
    (scratch / "post.lua").write_text("\n".join(lines))
    command = [
        "taskset",
        "-c",
        LOAD_CORE,
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "-s",
        "post.lua",
    ]
    output = subprocess.run(
        [*command, server.url], cwd=scratch, capture_output=True, text=True, check=True
    ).stdout
    if "Non-2xx" in output:
        raise SystemExit(f"a server refused the load:\n{output}")
    return int(re.findall(r"(\d+) requests in", output)[0]), float(re.findall(r"sec:\s*([\d.]+)", output)[0])
