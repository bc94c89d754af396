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
