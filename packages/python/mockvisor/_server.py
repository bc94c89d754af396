"""The server processes, and calls to their control routes."""

import atexit
import http.client
import importlib.metadata
import json
import subprocess
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from mockvisor._errors import MockvisorError

TIMEOUT_SECONDS = 120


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
    """It ends when its stdin closes, and so with this process, even if that is killed."""

    def __init__(self, *options: str) -> None:
        self._process = subprocess.Popen(
            [find_binary(), "serve", "--port", "0", "--quiet", "--until-stdin-closes", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            # Ctrl-C is for the tests, or their debugger.
            start_new_session=True,
        )
        atexit.register(self._stop)
        assert self._process.stdout
        output = ""
        for line in self._process.stdout:
            name, _, url = line.strip().partition("=")
            if name == "ANTHROPIC_BASE_URL":
                self._address = urlsplit(url).netloc
                return
            output += line
        raise MockvisorError(f"The fake did not start. {output.strip()}")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def _stop(self) -> None:
        with self._process:
            self._process.kill()

    def call(self, method: str, route: str, body: bytes | None = None, **query: Any) -> Any:
        """Returns the JSON of the answer. Unlike `urllib`, `http.client` never asks a proxy."""
        __tracebackhide__ = True
        with closing(http.client.HTTPConnection(self._address, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(method, f"/_mock/{route}?{urlencode(query, doseq=True)}", body)
            response = connection.getresponse()
            answer = json.loads(response.read() or "null")
        if response.status >= 400:
            raise MockvisorError(answer["error"]["message"].removeprefix("mockvisor: "))
        return answer


_servers: dict[bytes, Server] = {}
_starting = threading.Lock()


def server_with(models: bytes = b"") -> Server:
    """This process's server for the content of a models file. It starts when it is first needed."""
    with _starting:
        if models not in _servers or not _servers[models].is_running():
            _servers[models] = _start_with(models) if models else Server()
        return _servers[models]


def _start_with(models: bytes) -> Server:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "models.yaml")
        file.write_bytes(models)
        try:
            return Server("--models", str(file))
        except MockvisorError as error:
            raise MockvisorError(str(error).replace(str(file), "the option `models`")) from None
