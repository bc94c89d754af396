"""The environment variables that lead clients and child processes to a sandbox."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

Changes = dict[str, str | None]
"""The new value of each variable, or `None` to remove it."""


@dataclass(frozen=True)
class Variables:
    """What the server says to remove and to set."""

    removed_prefixes: tuple[str, ...]
    values: dict[str, str]

    def changes(self) -> Changes:
        removed = (name for name in os.environ if name.upper().startswith(self.removed_prefixes))
        # A proxy would otherwise be asked for the fake.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "127.0.0.1"
        if direct != "*" and "127.0.0.1" not in direct.split(","):
            direct += ",127.0.0.1"
        return {**dict.fromkeys(removed), **self.values, "no_proxy": direct, "NO_PROXY": direct}

    def with_url(self, old: str, new: str) -> "Variables":
        values = {name: new if value == old else value for name, value in self.values.items()}
        return Variables(self.removed_prefixes, values)


def apply(changes: Mapping[str, str | None]) -> Changes:
    """Returns the changes that undo these."""
    before = {name: os.environ.get(name) for name in changes}
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before
