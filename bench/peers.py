"""Requests a second beside two other mock servers, in one run. Needs Linux, wrk, cargo and npm."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from common import ADVISOR, ANSWER, Server, binary, body, serving, tool_history, wrk

LLMPOSTER, AIMOCK = "0.5.0", "1.44.0"
PEERS = Path(os.environ.get("MOCKVISOR_CACHE", Path.home() / ".cache/mockvisor")) / "bench"
READ_TOOL = {"name": "read", "description": "Read a file", "input_schema": {"type": "object"}}
# llmposter refuses a request that ends in a tool result.
LAST_TURN = [{"role": "assistant", "content": "I have read them."}, {"role": "user", "content": "Go on."}]
# Each load's requests and number of connections.
LOADS = {
    "short request": ([body()], 32),
    "streamed": ([body(stream=True)], 256),
    "220 KB history": ([body([*tool_history(100, 38), *LAST_TURN], tools=[READ_TOOL])], 32),
    "advisor turn": ([body([{"role": "user", "content": "Ask the advisor."}], tools=[ADVISOR])], 32),
    "growing conversation": (
        [body([*tool_history(calls, 38), *LAST_TURN], tools=[READ_TOOL]) for calls in range(1, 101)],
        32,
    ),
}


def install_peers() -> None:
    cargo = ["cargo", "install", "--quiet", "--locked", f"llmposter@{LLMPOSTER}", "--root", str(PEERS)]
    subprocess.run(cargo, check=True)
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", str(PEERS)]
    subprocess.run([*npm, f"@copilotkit/aimock@{AIMOCK}"], check=True)


def commands(scratch: Path, baseline: str | None) -> dict[str, list[object]]:
    """The peers know no advisor, so in that load they give their plain answer."""

    def saved(name: str, content: object) -> Path:
        (scratch / name).write_text(json.dumps(content))
        return scratch / name

    consulting = [{"advisor": {"advice": ANSWER}}, {"say": ANSWER}]
    turns = [{"when": {"user_says": "Ask"}, "steps": consulting}]
    ours = saved("script.json", {"turns": turns, "otherwise": [{"say": ANSWER}]})
    response = {"content": ANSWER}
    llmposter = saved(
        "llmposter.yaml", {"fixtures": [{"response": response, "streaming": {"chunk_size": 20}}]}
    )
    aimock = saved("aimock.json", {"fixtures": [{"match": {}, "response": response}]})
    return {
        "mockvisor": [binary(), "serve", ours, "--quiet"],
        **({"mockvisor baseline": [baseline, "serve", ours, "--quiet"]} if baseline else {}),
        f"llmposter {LLMPOSTER}": [PEERS / "bin/llmposter", "--fixtures", llmposter],
        f"aimock {AIMOCK}": [
            PEERS / "node_modules/.bin/llmock",
            "--fixtures",
            aimock,
            "--log-level",
            "silent",
        ],
    }


def check_answers(name: str, server: Server) -> None:
    """Every server must do the same work: the whole answer, and in a stream 20 deltas of it."""
    for load, (requests, _) in LOADS.items():
        answer = server.post(requests[-1])
        is_whole = answer.count("text_delta") == 20 if load == "streamed" else ANSWER in answer
        if not is_whole or (
            name == "mockvisor" and (load == "advisor turn") != ("advisor_message" in answer)
        ):
            raise SystemExit(f"{name} gave a wrong answer to the {load}: {answer[:300]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", metavar="BINARY", help="another build of mockvisor, to measure as well")
    options = parser.parse_args()
    install_peers()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        launches = commands(scratch, options.baseline)
        servers = {name: stack.enter_context(serving(command)) for name, command in launches.items()}
        for name, server in servers.items():
            check_answers(name, server)
        columns = ["Load", "Connections", *servers, "Ratio to the best peer"]
        print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        for load, (requests, connections) in LOADS.items():
            # The servers take turns, so that a slow spell of the machine falls on all alike.
            rounds = [
                [
                    wrk(server, requests, connections, options.seconds, scratch)[1]
                    for server in servers.values()
                ]
                for _ in range(options.rounds)
            ]
            medians = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
            cells = " | ".join(f"{rate:,.0f}" for rate in medians)
            ratios = [rates[0] / max(rates[-2:]) for rates in rounds]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| {load} | {connections} | {cells} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
