"""Run with `pytest`, or in parallel with `pytest -n auto`."""

from pathlib import Path
from unittest.mock import Mock

import anthropic
import pytest
from agent import fix_the_tests

SCRIPT = Path(__file__).parent.parent / "scripts" / "fix-the-tests.yaml"


@pytest.mark.parametrize("failures", [0, 1, 3])
def test_the_agent_goes_on_until_the_tests_pass(mockvisor, failures):
    fake = mockvisor(SCRIPT)
    run_tests = Mock(side_effect=[RuntimeError("1 failed")] * failures + ["12 passed"])

    assert fix_the_tests(run_tests) == "The tests pass."
    pauses = [one for one in fake.exchanges() if one["response"]["body"]["stop_reason"] == "pause_turn"]
    assert len(pauses) == failures


def test_an_outage_is_retried(mockvisor):
    mockvisor({"turns": [{"steps": [{"fail": {"status": 529, "retry_after_ms": 10}}, {"say": "Done."}]}]})
    assert fix_the_tests(Mock()) == "Done."


def test_a_bad_key_is_not_hidden(mockvisor):
    mockvisor("turns: [steps: [fail: {status: 401}]]")
    with pytest.raises(anthropic.AuthenticationError):
        fix_the_tests(Mock())
