"""`pytest --mockvisor-explore`."""

import re
import subprocess

TESTS = """
import anthropic, pytest

QUESTION = {"model": "claude-sonnet-5", "max_tokens": 9999, "messages": [{"role": "user", "content": "Hi."}]}
HELLO = "otherwise: [say: Hello there.]"
module_setups = []

def blocks():
    return anthropic.Anthropic().messages.create(**QUESTION, thinking={"type": "adaptive"}).content

@pytest.fixture(scope="module", autouse=True)
def shared():
    module_setups.append(1)

@pytest.fixture
def own():
    return []

def test_sound(mockvisor, own, tmp_path):
    mockvisor(HELLO)
    own.append(1)
    (tmp_path / "new").mkdir()
    assert own == module_setups == [1]
    assert "Hello there." in "".join(block.text for block in blocks() if block.type == "text")

def test_function(mockvisor):
    mockvisor(lambda request: [{"say": "Hello there."}])
    assert blocks()[0].text == "Hello there."

def test_first_block(mockvisor):
    mockvisor(HELLO)
    assert blocks()[0].text == "Hello there."

@pytest.mark.mockvisor_no_explore
def test_opted_out(mockvisor):
    mockvisor(HELLO)
    assert blocks()[0].text == "Hello there."

def test_broken(mockvisor):
    mockvisor(HELLO)
    assert blocks() == "its own failure"

def test_no_sandbox(mockvisor):
    pass
"""


def test_only_the_tests_that_a_variation_breaks_fail(tmp_path):
    (tmp_path / "test_app.py").write_text(TESTS)
    command = ["pytest", "--strict-markers", "--mockvisor-explore", "-n", "2"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    failed = set(re.findall(r"^(?:FAILED|ERROR) test_app.py::test_(\w+)", output, re.MULTILINE))
    assert failed == {"function", "first_block", "broken"}, output
    assert "3 failed, 3 passed" in output
    assert re.search(r"tests explored: 3, runs: \d\d", output)
    for words in ["thinking", "no attribute 'text'", "its own failure"]:
        assert words in output


AGENT = """
import anthropic, threading

def test_agent(mockvisor):
    mockvisor("otherwise: [say: Hello there.]")
    tools = [{"name": "delete", "input_schema": {"type": "object"}}]
    messages = [{"role": "user", "content": "Hi."}]
    create = anthropic.Anthropic().messages.create
    while True:
        try:
            reply = create(model="claude-sonnet-5", max_tokens=999, tools=tools, messages=messages)
        except anthropic.AuthenticationError:
            threading.Event().wait()
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Gone."} for call in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
"""


def explore_agent(folder, *options):
    (folder / "test_agent.py").write_text(AGENT)
    command = ["pytest", "--mockvisor-explore", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_only_chooses_the_variations_and_a_call_is_made_up_only_where_it_is_allowed(tmp_path):
    output = explore_agent(tmp_path, "--mockvisor-only=refusal*")
    assert "1 passed" in output and "runs: 3" in output, output
    output = explore_agent(tmp_path, "--mockvisor-only=refusal*", "--mockvisor-call=delete")
    assert "1 failed" in output and "cut-call-not-run" in output, output


def test_a_run_that_hangs_is_stopped(tmp_path):
    output = explore_agent(tmp_path, "--mockvisor-only=40[12]-lasting", "--mockvisor-timeout=10", "-n", "1")
    assert "1 failed" in output and "had not ended after 10 s" in output, output
    assert "runs: 2" in output
