"""The installed wheel: its command and its pytest fixture."""

import importlib.metadata
import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from mockvisor import MockvisorError

HELLO = "otherwise: [say: Hello.]"


def ask(**settings):
    """Sends a request to wherever the environment points, and gives the reply's text or the status."""
    body = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi."}]}
    request = urllib.request.Request(
        os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages",
        json.dumps(body | settings).encode(),
        {
            "x-api-key": os.environ["ANTHROPIC_API_KEY"],
            "anthropic-version": "2023-06-01",
            "content-type": "application/json",
        },
    )
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)["content"][0]["text"]
    except urllib.error.HTTPError as error:
        return error.code


def run_tests(folder, source):
    (folder / "test_inner.py").write_text(f"import os, pytest\nfrom test_fixture import *\n{source}")
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    command = [sys.executable, "-m", "pytest", "-v", "-k", "test_inner_"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_the_wheel_has_a_command_and_no_dependencies():
    assert not importlib.metadata.requires("mockvisor")
    for command in (["mockvisor"], [sys.executable, "-m", "mockvisor"]):
        printed = subprocess.check_output([*command, "--version"], text=True)
        assert printed.split()[:2] == ["mockvisor", importlib.metadata.version("mockvisor")]


def test_a_script_is_taken_in_any_form(mockvisor, tmp_path):
    file = tmp_path / "my script.yaml"
    file.write_bytes(b"\xef\xbb\xbf# A comment.\r\notherwise:\r\n  - say: Hello.\r\n")
    for script in [
        {"otherwise": [{"say": "Hello."}]},
        HELLO,
        '{"otherwise":[{"say":"Hello."}]}',
        file,
        str(file),
    ]:
        fake = mockvisor(script)
        assert ask() == "Hello."
        assert len(fake.exchanges()) == 1
    mockvisor({"otherwise": [{"say": "\U0001f980 \u2028 \x7f \x85"}]})
    assert ask() == "\U0001f980 \u2028 \x7f \x85"
    mockvisor("error-400", check_script=False)
    assert ask() == 400


def test_a_mistake_is_named(mockvisor, tmp_path):
    (tmp_path / "bad.yaml").write_text("otherwise: [sya: Hello.]")
    with pytest.raises(MockvisorError, match=r"(?s)bad\.yaml: .*Did you mean `say`"):
        mockvisor(tmp_path / "bad.yaml")
    with pytest.raises(FileNotFoundError, match="absent.yaml"):
        mockvisor("absent.yaml")
    with pytest.raises(MockvisorError, match="no script `absent`"):
        mockvisor("absent")
    with pytest.raises(MockvisorError, match="`speed` is a number above 0"):
        mockvisor(HELLO, speed=0)


def test_nothing_in_the_environment_leads_elsewhere(mockvisor, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a token")
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("no_proxy", "intranet")
    fake = mockvisor(check_requests=False)
    assert not {"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK"} & set(os.environ)
    assert os.environ["ANTHROPIC_BEDROCK_BASE_URL"] == os.environ["ANTHROPIC_API_BASE"] == fake.base_url
    assert os.environ["NO_PROXY"] == "intranet,127.0.0.1"


def test_the_verdict_fails_the_right_tests(tmp_path):
    output = run_tests(
        tmp_path,
        """
def test_inner_refused(mockvisor):
    mockvisor(check_script=False)
    assert ask(max_tokens=-1) == 400
def test_inner_unplayed(mockvisor):
    mockvisor(HELLO)
def test_inner_misspelt(mockvisor):
    mockvisor(allow=["request-vaild"])
def test_inner_failed(mockvisor):
    mockvisor("otherwise: [say: Unheard.]")
    assert False
def test_inner_skipped(mockvisor):
    mockvisor(HELLO)
    pytest.skip()
def test_inner_both_off(mockvisor):
    mockvisor(HELLO, check_requests=False, check_script=False)
    assert ask(max_tokens=-1) == 400
def test_inner_empty(mockvisor):
    mockvisor()
@pytest.mark.filterwarnings("error::mockvisor.MockvisorWarning")
def test_inner_warned(mockvisor):
    mockvisor("otherwise:\\n- say: I fixed #42")
    ask()
def test_inner_patched(mockvisor, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "before")
    mockvisor(check_requests=False)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "after")
def test_inner_environment_is_restored():
    assert not [name for name in os.environ if "ANTHROPIC" in name]
""",
    )
    errors = [
        line.split("::test_inner_")[1].split()[0]
        for line in output.splitlines()
        if " ERROR " in line[:60] and "::" in line
    ]
    assert errors == ["refused", "unplayed", "misspelt", "empty", "warned"], output
    assert "1 failed, 8 passed, 1 skipped" in output
    for words in [
        "request-valid (must)",
        "fix:",
        'say: "Hello."',
        "Did you mean `request-valid`",
        "Unheard.",
        "No request arrived",
        "MockvisorWarning",
    ]:
        assert words in output


def test_one_server_serves_a_process_and_ends_when_that_is_killed(tmp_path):
    run_tests(
        tmp_path,
        """
@pytest.mark.parametrize("is_last", [False, True])
def test_inner_dies(mockvisor, is_last):
    with open("ports", "a") as ports:
        print(mockvisor().base_url.split(":")[2].split("/")[0], file=ports)
    if is_last:
        os.kill(os.getpid(), 9)
""",
    )
    first, second = (tmp_path / "ports").read_text().split()
    assert first == second
    deadline = time.monotonic() + 120
    with pytest.raises(ConnectionError):
        while time.monotonic() < deadline:
            socket.create_connection(("127.0.0.1", int(first))).close()
            time.sleep(0.05)
