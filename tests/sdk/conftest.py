"""Starts the binary that MOCKVISOR names, and gives each test a sandbox of its own."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Callable, Iterator

import anthropic
import pytest
from conversation import Fake


@pytest.fixture(scope="session")
def server() -> Iterator[str]:
    command = [os.environ.get("MOCKVISOR", "mockvisor"), "serve", "--port", "0", "--quiet"]
    with (
        pytest.MonkeyPatch.context() as patch,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
    ):
        # Nothing inherited may point the SDK elsewhere.
        for name in list(os.environ):
            if name.startswith("ANTHROPIC_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        try:
            name, _, url = process.stdout.readline().strip().partition("=")
            assert name == "ANTHROPIC_BASE_URL", "the server did not start"
            yield url
        finally:
            process.terminate()


@pytest.fixture
def playing(server: str) -> Iterator[Callable[..., anthropic.Anthropic]]:
    """Makes a strictly validating client whose every turn gets these steps."""
    clients = []

    def connect(*steps: dict) -> anthropic.Anthropic:
        script = json.dumps({"otherwise": steps}).encode()
        with urllib.request.urlopen(f"{server}/_mock/sandboxes", script) as response:
            base_url = json.load(response)["base_url"]
        clients.append(
            anthropic.Anthropic(base_url=base_url, api_key="test", _strict_response_validation=True)
        )
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture(params=["whole", "streamed"])
def start(server: str, request: pytest.FixtureRequest) -> Iterator[Callable[..., Fake]]:
    """Starts a sandbox with these steps for every turn, or these keys. The test runs both ways."""
    fakes = []

    def open_sandbox(*steps: dict, **script: object) -> Fake:
        if "turns" not in script:
            script["otherwise"] = steps or [{"say": "Hi."}]
        fakes.append(Fake(server, script, streams=request.param == "streamed"))
        return fakes[-1]

    yield open_sandbox
    for fake in fakes:
        fake.client.close()
