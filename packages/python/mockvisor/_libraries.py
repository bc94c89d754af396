"""Makes each HTTP library ask where a request goes, just before it sends it.

A library is patched in its classes, so clients that already exist ask too. A redirected request goes straight
to the sandbox, past any proxy and any connection that its client has kept. A new library is one function and
one row of `PATCHES`.
"""

import functools
import importlib
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

KEY_HEADERS = ("x-api-key", "api-key")
DROPPED_HEADERS = ("host", "cookie", "proxy-authorization", "x-amz-security-token")


@dataclass(frozen=True)
class Detour:
    """Where a request goes instead, and with which key."""

    url: str
    api_key: str

    @property
    def address(self) -> tuple[str | None, int | None]:
        parts = urlsplit(self.url)
        return parts.hostname, parts.port

    @property
    def target(self) -> str:
        """The path and the query."""
        return urlsplit(self.url)._replace(scheme="", netloc="").geturl()

    def headers(self, original: Any) -> dict[str, str]:
        headers = {"Host": urlsplit(self.url).netloc}
        for name, value in (map(_text, header) for header in original.items()):
            if name.lower() in KEY_HEADERS:
                headers[name] = self.api_key
            # An AWS signature holds no secret, and tells the fake which platform is meant.
            elif name.lower() == "authorization" and not value.startswith("AWS4-"):
                headers[name] = f"Bearer {self.api_key}"
            elif name.lower() not in DROPPED_HEADERS:
                headers[name] = value
        return headers


FindDetour = Callable[[str], Detour | None]


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _absolute(scheme: str, host: str, port: int | None, target: str) -> str:
    """A request to a proxy has the whole URL as its target."""
    host = f"[{host}]" if ":" in host and "[" not in host else host
    return f"{scheme}://{host}:{port or ''}{target}" if target.startswith("/") else target


def _httpx(httpx: Any, send: Any, find_detour: FindDetour) -> Any:
    def handle_request(transport: Any, request: Any) -> Any:
        if detour := find_detour(str(request.url)):
            transport, request = _httpx_directly(httpx, httpx.HTTPTransport, request, detour)
        return send(transport, request)

    return handle_request


def _httpx_async(httpx: Any, send: Any, find_detour: FindDetour) -> Any:
    async def handle_async_request(transport: Any, request: Any) -> Any:
        if detour := find_detour(str(request.url)):
            transport, request = _httpx_directly(httpx, httpx.AsyncHTTPTransport, request, detour)
        return await send(transport, request)

    return handle_async_request


def _httpx_directly(httpx: Any, transport_class: Any, request: Any, detour: Detour) -> tuple[Any, Any]:
    # The sandbox has no TLS, and loading certificates takes long.
    transport = transport_class(verify=False, limits=httpx.Limits(max_keepalive_connections=0))
    headers = detour.headers(request.headers)
    return transport, httpx.Request(
        request.method, detour.url, headers=headers, stream=request.stream, extensions=request.extensions
    )


def _aiohttp(_: Any, init: Any, find_detour: FindDetour) -> Any:
    def __init__(request: Any, method: str, url: Any, **options: Any) -> None:
        if detour := find_detour(str(url)):
            url = type(url)(detour.url, encoded=True)
            options |= {"headers": detour.headers(options.get("headers") or {}), "proxy": None}
        init(request, method, url, **options)

    return __init__


def _urllib3(urllib3: Any, send: Any, find_detour: FindDetour) -> Any:
    def urlopen(
        pool: Any, method: str, url: str, body: Any = None, headers: Any = None, *rest: Any, **options: Any
    ) -> Any:
        if detour := find_detour(_absolute(pool.scheme, pool.host, pool.port, url)):
            url, headers = detour.target, detour.headers(pool.headers if headers is None else headers)
            pool = urllib3.HTTPConnectionPool(*detour.address, timeout=pool.timeout, retries=pool.retries)
        return send(pool, method, url, body, headers, *rest, **options)

    return urlopen


def _http_client(_: Any, send: Any, find_detour: FindDetour) -> Any:
    def request(
        connection: Any, method: str, url: str, body: Any = None, headers: Any = None, **options: Any
    ) -> Any:
        scheme = "https" if connection.default_port == 443 else "http"
        host, port = connection.host, connection.port
        if connection._tunnel_host:
            host, port = connection._tunnel_host, connection._tunnel_port
        if detour := find_detour(_absolute(scheme, host, port, url)):
            # The connection's next request must not find this socket.
            url, headers = detour.target, detour.headers(headers or {}) | {"Connection": "close"}
            connection.close()
            connection.sock = socket.create_connection(detour.address, connection.timeout)
        return send(connection, method, url, body, headers or {}, **options)

    return request


PATCHES = [
    ("httpx2", "HTTPTransport", "handle_request", _httpx),
    ("httpx2", "AsyncHTTPTransport", "handle_async_request", _httpx_async),
    ("httpx", "HTTPTransport", "handle_request", _httpx),
    ("httpx", "AsyncHTTPTransport", "handle_async_request", _httpx_async),
    ("aiohttp", "ClientRequest", "__init__", _aiohttp),
    ("urllib3", "HTTPConnectionPool", "urlopen", _urllib3),  # requests and boto3 send through it.
    ("http.client", "HTTPConnection", "request", _http_client),  # urllib sends through it.
]


@functools.cache
def _installed(name: str) -> Any:
    """The library or `None`. It is imported now, since the app may import it while a sandbox is open."""
    with suppress(ImportError):
        return importlib.import_module(name)


@contextmanager
def intercept(find_detour: FindDetour) -> Iterator[None]:
    with ExitStack() as undo:
        for library_name, class_name, method_name, wrap in PATCHES:
            if library := _installed(library_name):
                owner = getattr(library, class_name)
                original = getattr(owner, method_name)
                patched = functools.wraps(original)(wrap(library, original, find_detour))
                setattr(owner, method_name, patched)
                undo.callback(_restore, owner, method_name, patched, original)
        yield


def _restore(owner: type, name: str, patched: Any, original: Any) -> None:
    """If another tool has patched over our patch, both stay. Ours does nothing with no sandbox open."""
    if getattr(owner, name) is patched:
        setattr(owner, name, original)
