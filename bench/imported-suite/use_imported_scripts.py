"""A pytest plugin that points each test at the script that was imported from its cassette."""

import os
import urllib.request

import pytest


@pytest.fixture(autouse=True)
def imported_script(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Starts the script afresh, since several tests may share a cassette."""
    fake = os.environ["MOCKVISOR_URL"]
    name = request.getfixturevalue("default_cassette_name").removesuffix(".yaml.gz")
    restart = urllib.request.Request(f"{fake}/_mock/sandboxes/{name}", method="DELETE")
    urllib.request.urlopen(restart).close()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{fake}/s/{name}")
