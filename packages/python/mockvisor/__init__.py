"""A deterministic fake of Anthropic's Messages API.

Installing this package gives the `mockvisor` command, and pytest a fixture of the same name.
"""

from mockvisor._fake import Exchange, Fake, Mockvisor, Script
from mockvisor._server import MockvisorError

__all__ = ["Exchange", "Fake", "Mockvisor", "MockvisorError", "Script"]
