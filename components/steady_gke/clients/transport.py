"""One bounded HTTP exchange. Certificates are always verified, and redirects never followed."""

import json
import os
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import urlencode, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from steady_gke.clients.errors import Unreachable, error_from, parse_object, redact
from steady_gke.data import Json

Params = Mapping[str, Any]

_CONNECTIONS_PER_HOST = 256  # One for each thread of a provider. They open on demand.
_HOSTS = 32
_HEADERS = {"Accept": "application/json, */*", "Accept-Encoding": "gzip", "User-Agent": "steady-gke (gzip)"}


@dataclass(frozen=True)
class Limits:
    """Seconds to connect, and to wait for the answer. A body that trickles in gets `answer` once more."""

    connect: float
    answer: float


@dataclass(frozen=True)
class Answer:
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
            raise Unreachable(self.host, "the answer was cut short, or is not JSON")
        return value


class Transport:
    """Thread-safe: it uses a session's adapters only, and so neither its cookies nor ~/.netrc."""

    def __init__(
        self, session: requests.Session, limits: Limits, *, proxy: str | None = None, trust_may_change: bool = False
    ) -> None:
        self.session = session
        self._limits = limits
        self._trust_may_change = trust_may_change
        # Scanning the environment for proxies costs more than the rest of a request, so it is done once per host.
        self._proxies: Callable[[str], dict[str, str]] = cache(
            lambda origin: {"all": proxy} if proxy else requests.utils.get_environ_proxies(origin)
        )

    def send(
        self, service: str, method: str, url: str, body: object, params: Params | None, headers: Mapping[str, str]
    ) -> Answer:
        parts = urlsplit(url)
        request = _prepare(method, url, body, params, headers)
        secrets = (headers.get("Authorization", "").removeprefix("Bearer "), *_tokens_in(body))
        try:
            response = self.session.get_adapter(url).send(
                request,
                stream=True,
                timeout=(self._limits.connect, self._limits.answer),
                verify=True,
                proxies=self._proxies(f"{parts.scheme}://{parts.netloc}"),
            )
            content = _read(response, time.monotonic() + self._limits.answer)
        except (OSError, urllib3.exceptions.HTTPError) as error:  # requests' own errors are OSErrors.
            cause = _root_cause(error)
            lasting = isinstance(cause, ValueError | FileNotFoundError)
            if isinstance(cause, ssl.SSLCertVerificationError):
                lasting = not self._trust_may_change
            detail = redact(str(cause) or type(cause).__name__, secrets)
            raise Unreachable(parts.netloc, detail, transient=not lasting) from None
        return Answer(response.status_code, content.decode(errors="replace"), service, parts.netloc, secrets)


def new_session(trust: Callable[[], ssl.SSLContext]) -> requests.Session:
    session = requests.Session()
    adapter = _TrustingAdapter(trust)
    session.mount("https://", adapter)
    session.mount("http://", adapter)
    return session


def cluster_trust(pem: str) -> ssl.SSLContext:
    """Trust in one CA and nothing else."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=pem)
    return context


def system_trust() -> ssl.SSLContext:
    """The machine's roots, and the bundle that requests would use: some Pythons see no roots of their own."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if not bundle and "SSL_CERT_FILE" not in os.environ:
        bundle = requests.utils.DEFAULT_CA_BUNDLE_PATH
    try:
        if bundle:
            context.load_verify_locations(**{"capath" if os.path.isdir(bundle) else "cafile": bundle})
    except OSError:
        raise FileNotFoundError(f"the CA bundle {bundle} cannot be read") from None
    return context


class _TrustingAdapter(HTTPAdapter):
    """Verifies against one context, whatever `verify` or the environment says. It is loaded on first use."""

    def __init__(self, trust: Callable[[], ssl.SSLContext]) -> None:
        self._trust = cache(trust)
        super().__init__(pool_connections=_HOSTS, pool_maxsize=_CONNECTIONS_PER_HOST)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, True, cert)
        return host, {**pool, "ssl_context": self._trust()} if host["scheme"] == "https" else pool

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The base class would add its own bundle to the context."""


def _prepare(
    method: str, url: str, body: object, params: Params | None, headers: Mapping[str, str]
) -> requests.PreparedRequest:
    query = {
        key: str(value).lower() if isinstance(value, bool) else value
        for key, value in (params or {}).items()
        if value is not None
    }
    request = requests.PreparedRequest()
    request.method = method
    # Not `prepare_url`, which would turn an escaped ".." back into a step up the path.
    request.url = f"{url}{'&' if '?' in url else '?'}{urlencode(query, doseq=True)}" if query else url
    request.headers = CaseInsensitiveDict({**_HEADERS, **headers})
    if body is not None:
        request.body = json.dumps(body).encode()
        request.headers.setdefault("Content-Type", "application/json")
    request.prepare_content_length(request.body)
    return request


def _tokens_in(body: object) -> list[str]:
    fields = body.items() if isinstance(body, Mapping) else ()
    return [value for key, value in fields if key.lower().endswith("token") and isinstance(value, str)]


def _read(response: requests.Response, deadline: float) -> bytes:
    if not isinstance(response.raw, urllib3.HTTPResponse):
        return response.content or b""
    chunks = []
    with response:
        while chunk := response.raw.read1(1 << 16, decode_content=True):
            chunks.append(chunk)
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
    return b"".join(chunks)


def _root_cause(error: BaseException) -> BaseException:
    """The innermost error: "Connection refused" says more than the three wrappers around it."""
    for _ in range(10):
        inner = (error.__cause__, getattr(error, "reason", None), *error.args)
        cause = next((item for item in inner if isinstance(item, BaseException)), None)
        if cause is None:
            break
        error = cause
    return error
