"""Which sandboxes are open, and which of them gets a request that was meant for production."""

import os
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from mockvisor import _environment
from mockvisor._environment import Changes, Variables
from mockvisor._errors import MockvisorError
from mockvisor._libraries import Detour, intercept

# No sandbox has this id. A child process that uses it gets an error which quotes these words.
NO_SINGLE_SANDBOX = "concurrent-tests-have-several-sandboxes-open"
UNCLEAR = (
    "Concurrent tests have several sandboxes open, and this request comes from a thread or task that opened "
    "none of them, so it was not sent. Give the client `fake.base_url` and `fake.api_key`."
)


@dataclass(eq=False)
class Destination:
    """A sandbox, as a place to send requests."""

    base_url: str
    api_key: str
    variables: Variables
    production: Sequence[str]
    """Regular expressions for the start of `host/path`."""
    replaces: list["Destination"] = field(default_factory=list)
    """Those that the same test opened earlier."""


def is_production(url: str, patterns: Iterable[str]) -> bool:
    parts = urlsplit(url)
    address = f"{(parts.hostname or '').rstrip('.')}{parts.path or '/'}"
    return any(re.match(pattern, address) for pattern in patterns)


class Router:
    """While a sandbox is open, it points the environment and the HTTP libraries away from production."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open: list[Destination] = []
        self._opened_here: ContextVar[Sequence[Destination]] = ContextVar("mockvisor", default=())
        self._environment_at_import = dict(os.environ)
        # The base URLs that a client may have: those from the environment, and of every sandbox so far.
        self._known_base_urls: set[str] = set()
        self._original_variables: Changes = {}
        self._patches = ExitStack()

    def open(self, destination: Destination) -> None:
        with self._lock:
            if not self._open:
                self._patches.enter_context(intercept(self.detour))
            self._learn_base_urls(destination)
            opened_here = [one for one in self._opened_here.get() if one in self._open]
            destination.replaces += opened_here
            self._opened_here.set([*opened_here, destination])
            self._open.append(destination)
            self._point_environment()

    def close(self, destination: Destination) -> None:
        with self._lock:
            self._open.remove(destination)
            destination.replaces.clear()
            if self._open:
                self._point_environment()
            else:
                _environment.apply(self._original_variables)
                self._original_variables = {}
                self._patches.close()

    def detour(self, url: str) -> Detour | None:
        """Where a request must go instead, if anywhere. It raises if concurrent tests leave that unclear."""
        with self._lock:
            route = self._route_of(url) if self._open else None
            if route is None:
                return None
            opened_here = [one for one in self._opened_here.get() if one in self._open]
            candidates = opened_here[-1:] or self._latest_of_each_test()
            if len(candidates) > 1:
                raise MockvisorError(UNCLEAR)
            return Detour(candidates[0].base_url + route, candidates[0].api_key)

    def _route_of(self, url: str) -> str | None:
        """What follows the base URL, if the request is one to redirect."""
        origin, path = _origin(url), urlsplit(url).path
        query = url[url.index("?") :] if "?" in url else ""
        # These steer a fake, and are no part of the API.
        if path.startswith("/_mock/"):
            return None
        for end in reversed([slash.start() for slash in re.finditer("/|$", path)]):
            base_url = origin + path[:end]
            if any(one.base_url == base_url for one in self._open):
                return None
            if base_url in self._known_base_urls:
                return path[end:] + query
        return path + query if is_production(url, self._open[0].production) else None

    def _learn_base_urls(self, destination: Destination) -> None:
        self._known_base_urls.add(destination.base_url)
        names = [name for name, url in destination.variables.values.items() if url == destination.base_url]
        for environment in (self._environment_at_import, os.environ):
            for url in filter(None, map(environment.get, names)):
                # Some clients take a base URL that already has a part of the route.
                base_url = re.sub(r"(/v1(/messages)?)?/*$", "", url.strip())
                with suppress(ValueError):  # No client can use what is no URL.
                    self._known_base_urls.add(_origin(base_url) + urlsplit(base_url).path)

    def _latest_of_each_test(self) -> list[Destination]:
        replaced = {earlier for one in self._open for earlier in one.replaces}
        return [one for one in self._open if one not in replaced]

    def _point_environment(self) -> None:
        *others, latest = self._latest_of_each_test()
        variables = latest.variables
        if others:
            # All threads share the environment, so it must not lead one test's client to another's sandbox.
            neutral_url = f"{_origin(latest.base_url)}/s/{NO_SINGLE_SANDBOX}"
            self._known_base_urls.add(neutral_url)
            variables = variables.with_url(latest.base_url, neutral_url)
        self._original_variables = _environment.apply(variables.changes()) | self._original_variables


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


ROUTER = Router()
