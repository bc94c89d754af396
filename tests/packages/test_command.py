"""The npm package's command takes signals as the binary does."""

import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

COMMAND = os.path.abspath("node_modules/.bin/mockvisor")
# It reports each SIGINT on a socket, which closes when the program ends.
PROGRAM = """
import signal, socket, sys
signals = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
report = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
while signal.sigwait(signals) == signal.SIGINT:
    report.send(b"!")
"""
IN_TERMINAL = (
    "import os, sys; os.close(os.open(os.ttyname(0), os.O_RDWR)); os.execv(sys.argv[1], sys.argv[1:])"
)


@pytest.fixture
def running():
    """The command in a terminal of its own, that terminal's keyboard, and the program's reports."""
    keyboard, terminal = pty.openpty()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        program = [sys.executable, "-c", PROGRAM, str(listener.getsockname()[1])]
        words = [sys.executable, "-c", IN_TERMINAL, COMMAND, "exec", "--", *program]
        with subprocess.Popen(words, stdin=terminal, start_new_session=True) as command:
            try:
                with listener.accept()[0] as reports:
                    reports.settimeout(120)
                    yield command, keyboard, reports
            finally:
                command.kill()
    os.close(keyboard)
    os.close(terminal)


def test_each_interrupt_reaches_the_program_once(running):
    command, keyboard, reports = running
    # Two signals that come together count as one, so the command sees this one only after the program has.
    command.send_signal(signal.SIGSTOP)
    os.waitpid(command.pid, os.WUNTRACED)
    os.write(keyboard, b"\x03")
    assert reports.recv(1) == b"!"
    command.send_signal(signal.SIGCONT)
    command.terminate()
    assert reports.recv(1) == b""


def test_an_interrupt_of_the_command_alone_is_passed_on(running):
    command, _, reports = running
    command.send_signal(signal.SIGINT)
    assert reports.recv(1) == b"!"


def test_the_program_ends_when_the_command_is_killed(running):
    command, _, reports = running
    command.kill()
    assert reports.recv(1) == b""
