"""The server process, and calls to its control routes."""

import http.client
import importlib.metadata
import json
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

TIMEOUT_SECONDS = 120


class MockvisorError(Exception):
    """The fake could not start, or refused a script or an option."""


def find_binary() -> Path:
    """The binary that was installed with this package, whatever is on PATH."""
    distribution = importlib.metadata.distribution("mockvisor")
    for file in distribution.files or []:
        if file.name in ("mockvisor", "mockvisor.exe"):
            # `pip install --target` puts it in another place than the one that it records.
            for place in (str(file), f"bin/{file.name}"):
                binary = Path(str(distribution.locate_file(place)))
                if binary.is_file():
                    return binary.resolve()
    raise MockvisorError("The mockvisor package has lost its binary. Install the package again.")


class Server:
    """Starts when it is first needed. It ends with this process, however that ends, since its stdin does."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._address = ""

    def start(self) -> None:
        """Does nothing if it is running."""
        if self._process and self._process.poll() is None:
            return
        self.stop()
        self._process = subprocess.Popen(
            [find_binary(), "serve", "--port", "0", "--quiet", "--until-stdin-closes"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            # Ctrl-C is for the tests, or their debugger.
            start_new_session=True,
        )
        assert self._process.stdout
        first_line = self._process.stdout.readline()
        name, _, url = first_line.strip().partition("=")
        if name != "ANTHROPIC_BASE_URL":
            self.stop()
            raise MockvisorError(f"The fake did not start. {first_line}")
        self._address = urlsplit(url).netloc

    def stop(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
        self._process = None

    def call(self, method: str, route: str, body: bytes | None = None) -> Any:
        """Returns the JSON of the answer. Unlike `urllib`, `http.client` never asks a proxy."""
        __tracebackhide__ = True
        with closing(http.client.HTTPConnection(self._address, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(method, f"/_mock/{route}", body)
            response = connection.getresponse()
            answer = json.loads(response.read() or "null")
        if response.status >= 400:
            raise MockvisorError(answer["error"]["message"].removeprefix("mockvisor: "))
        return answer
