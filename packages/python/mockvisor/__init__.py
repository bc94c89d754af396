"""A deterministic fake of Anthropic's Messages API.

Installing this package gives the `mockvisor` command, pytest a fixture of the same name, and other test
runners `sandbox`.
"""

from mockvisor._errors import MockvisorError, MockvisorWarning, VerdictError
from mockvisor._fake import Fake, Mockvisor, sandbox
from mockvisor._types import Exchange, Script, Tokens, ToolResult

__all__ = [
    "Exchange",
    "Fake",
    "Mockvisor",
    "MockvisorError",
    "MockvisorWarning",
    "Script",
    "Tokens",
    "ToolResult",
    "VerdictError",
    "sandbox",
]
