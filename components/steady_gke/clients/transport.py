"""Sends one HTTP request, with timeouts. Certificates are always verified, and redirects never followed."""

import os
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from steady_gke.clients.errors import Unreachable, error_from, parse_object, redact
from steady_gke.data import Json

if TYPE_CHECKING:
    from requests import Session

Params = Mapping[str, Any]

_TRUST_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_trust_lock = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """The connect and read timeouts, in seconds. A slow response body gets `read` seconds more."""

    connect: float
    read: float


@dataclass(frozen=True)
class HttpResponse:
    """An HTTP response, with the secrets to redact from any error that quotes it."""

    code: int
    text: str = field(repr=False)
    service: str
    host: str
    secrets: tuple[str, ...] = field(repr=False)

    def check(self) -> None:
        if not 200 <= self.code < 300:
            raise error_from(self.code, redact(self.text, self.secrets), self.service, self.host)

    def json(self) -> Json:
        self.check()
        value = {} if self.code == 204 else parse_object(self.text)
        if value is None:
            raise Unreachable(self.host, "the response was cut short, or is not JSON")
        return value


class Transport:
    """Sends requests through one session. Thread-safe."""

    def __init__(
        self, session: "Session", limits: Limits, *, proxy: str | None = None, trust_may_change: bool = False
    ) -> None:
        from steady_gke.clients import wire

        self.session = session
        self._limits = limits
        self._trust_may_change = trust_may_change
        # Scanning the environment for proxies costs more than the rest of a request, so it is done once per host.
        self._proxies: Callable[[str], dict[str, str]] = cache(
            lambda origin: {"all": proxy} if proxy else wire.get_environ_proxies(origin)
        )

    def send(
        self, service: str, method: str, url: str, body: object, params: Params | None, headers: Mapping[str, str]
    ) -> HttpResponse:
        from steady_gke.clients import wire

        parts, timeout = urlsplit(url), (self._limits.connect, self._limits.read)
        request = wire.prepare(method, url, body, params, headers)
        secrets = (headers.get("Authorization", "").removeprefix("Bearer "), *_tokens_in(body))
        try:
            proxies = self._proxies(f"{parts.scheme}://{parts.netloc}")
            code, content = wire.exchange(self.session, request, timeout, proxies)
        except wire.ERRORS as error:
            cause = _root_cause(error)
            permanent = isinstance(cause, ValueError | FileNotFoundError)
            if isinstance(cause, ssl.SSLCertVerificationError):
                permanent = not self._trust_may_change
            detail = redact(str(cause) or type(cause).__name__, secrets)
            raise Unreachable(parts.netloc, detail, transient=not permanent) from None
        return HttpResponse(code, content.decode(errors="replace"), service, parts.netloc, secrets)


def new_session(trust: Callable[[], ssl.SSLContext]) -> "Session":
    from steady_gke.clients import wire

    return wire.new_session(trust)


def cluster_trust(pem: str) -> ssl.SSLContext:
    """A TLS context that trusts only this CA."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=pem)
    return context


def system_trust() -> ssl.SSLContext:
    """A TLS context with the system's roots. Loading them is slow, so clients share it until a CA file changes."""
    paths = [os.environ.get(name) for name in _TRUST_VARIABLES]
    with _trust_lock:
        return _load_system_trust(*((path, _version_of(path)) for path in paths))


def _version_of(path: str | None) -> tuple[int, int] | None:
    try:
        found = os.stat(path or "")
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size


@lru_cache(maxsize=1)
def _load_system_trust(*_cache_key: object) -> ssl.SSLContext:
    """Adds requests' CA bundle, because some Pythons find no roots."""
    from steady_gke.clients import wire

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if not bundle and "SSL_CERT_FILE" not in os.environ:
        bundle = wire.DEFAULT_CA_BUNDLE_PATH
    try:
        if bundle:
            context.load_verify_locations(**{"capath" if os.path.isdir(bundle) else "cafile": bundle})
    except OSError:
        raise FileNotFoundError(f"the CA bundle {bundle} cannot be read") from None
    return context


def _tokens_in(body: object) -> list[str]:
    fields = body.items() if isinstance(body, Mapping) else ()
    return [value for key, value in fields if key.lower().endswith("token") and isinstance(value, str)]


def _root_cause(error: BaseException) -> BaseException:
    """The innermost error: "Connection refused" says more than the three wrappers around it."""
    for _ in range(10):
        inner = (error.__cause__, getattr(error, "reason", None), *error.args)
        cause = next((item for item in inner if isinstance(item, BaseException)), None)
        if cause is None:
            break
        error = cause
    return error
