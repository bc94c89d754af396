"""Start-up, memory, growth with the size of a request, and the speed of the harness. Needs Linux and wrk."""

import argparse
import json
import resource
import selectors
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import ADVISOR, HEADERS, binary, body, serving, tool_history, wrk

MOCKVISOR = binary()
SERVE = [MOCKVISOR, "serve", "--quiet"]


def start() -> None:
    times, sizes = [], []
    for _ in range(21):
        began = time.perf_counter()
        with serving(SERVE, pinned=False) as server:
            times.append(time.perf_counter() - began)
            time.sleep(0.1)
            sizes.append(server.megabytes())
    seconds, megabytes = statistics.median(times), statistics.median(sizes)
    print(f"listening after {seconds * 1000:.1f} ms, {megabytes:.1f} MB when idle")


def streams() -> None:
    """At speed 10 a ping is due every 3 s."""
    count, gap, pings = 10_000, 3.0, 3
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    request = body(tools=[ADVISOR], stream=True)
    headers = "".join(f"{name}: {value}\r\n" for name, value in HEADERS.items())
    head = f"POST /v1/messages HTTP/1.1\r\nhost: localhost\r\n{headers}content-length: {len(request)}\r\n\r\n"
    with tempfile.TemporaryDirectory() as scratch, selectors.DefaultSelector() as selector:
        script = Path(scratch, "wait.json")
        script.write_text(json.dumps({"otherwise": [{"advisor": {"advice": "Go.", "takes_ms": 600_000}}]}))
        with serving([*SERVE, script, "--speed", 10], pinned=False) as server:
            lateness: list[float] = []

            def read(timeout: float) -> None:
                for key, _ in selector.select(timeout):
                    assert isinstance(key.fileobj, socket.socket)
                    sent, seen = key.data
                    for _ in range(key.fileobj.recv(65536).count(b"event: ping")):
                        # The first ping comes with the first block, and the rest in the wait.
                        if 0 < seen[0] <= pings:
                            lateness.append(time.perf_counter() - sent - seen[0] * gap)
                        seen[0] += 1

            for _ in range(count):
                connection = socket.create_connection(("127.0.0.1", server.port))
                selector.register(connection, selectors.EVENT_READ, (time.perf_counter(), [0]))
                connection.sendall(head.encode() + request)
                read(0)
            while len(lateness) < count * pings:
                read(1)
            median, most = statistics.median(lateness) * 1000, max(lateness) * 1000
            late = f"{median:.0f} ms late at the median, {most:.0f} at most"
            print(f"{count:,} waiting streams: {server.megabytes('VmHWM'):.0f} MB at the peak; pings {late}")


def growth() -> None:
    by_size = [body(tool_history(calls, 36)) for calls in (100, 1_000, 10_000)]
    by_count = [body(tool_history(calls, 0)[:-2]) for calls in (500, 5_000, 50_000)]
    for request in by_size + by_count:
        # The largest requests are over any model's window.
        with serving([*SERVE, "--allow-rule", "context-window"]) as server:
            idle = server.megabytes()
            server.post(request)
            peak = server.megabytes("VmHWM") - idle
            times = []
            for _ in range(5):
                began = time.perf_counter()
                server.post(request)
                times.append(time.perf_counter() - began)
        size = f"{len(request) / 1e6:.2f} MB, {request.count(b'role'):,} messages"
        print(f"{size}: {statistics.median(times) * 1000:.1f} ms, {peak:.0f} MB more at the peak")


def steady() -> None:
    with tempfile.TemporaryDirectory() as scratch, serving(SERVE) as server:
        answered, sizes = 0, []
        while answered < 1_000_000:
            answered += wrk(server, [body(tools=[ADVISOR])], 32, 3, Path(scratch))[0]
            sizes.append(f"{server.megabytes():.0f} MB after {answered:,}")
        print(f"memory by requests: {sizes[0]}, {sizes[len(sizes) // 2]}, {sizes[-1]}")


def timed(*arguments: str) -> tuple[float, str]:
    began = time.perf_counter()
    output = subprocess.run([MOCKVISOR, *arguments], capture_output=True, text=True).stdout
    return time.perf_counter() - began, output


def suite() -> None:
    timed("run", "tool-single", "--client", "anthropic-python")
    for client in ("reference", "anthropic-python"):
        seconds = statistics.median(timed("run", "--client", client)[0] for _ in range(3))
        print(f"the suite with {client}: {seconds:.1f} s")


def fuzz() -> None:
    seconds, output = timed("fuzz", "--seed", "1", "--cases", "20000")
    print(f"fuzzing the reference client: {20_000 / seconds:.0f} cases a second. {output.splitlines()[-1]}")


PARTS: dict[str, Callable[[], None]] = {
    part.__name__: part for part in (start, streams, growth, steady, suite, fuzz)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    for name in parser.parse_args().only:
        PARTS[name]()
