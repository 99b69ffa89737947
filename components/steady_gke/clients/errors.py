"""The errors of an API request, and whether each is transient."""

import json
import re
from collections.abc import Iterable, Mapping
from http.client import responses
from typing import Any

from steady_gke.data import Json, dig

KUBERNETES = "kubernetes"

_BUSY_REASON = "CLUSTER_ALREADY_HAS_OPERATION"
_BUSY_TEXT = re.compile(
    r"running incompatible operation"
    r"|currently being created, deleted, updated or repaired"
    r"|operation \S+ is currently .{0,200}please wait and try again"
    r"|too many operations",
    re.IGNORECASE,
)
# A 403 with one of these is transient. One for a lack of CPUs or disks (`quotaExceeded`) is not.
_RATE_REASONS = {"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"}
_RATE_TEXT = re.compile(r"quota exceeded for .{0,300}per (minute|second|100 seconds)", re.IGNORECASE)
_SHORTAGE_TEXT = re.compile(r"not have enough resources|insufficient (\w+ )?quota|is insufficient for", re.IGNORECASE)
_TOKEN_SHAPES = re.compile(
    r"ya29\.[\w.~+/=-]+|eyJ[\w-]+\.[\w-]+\.[\w-]*|(?<=://)[^/\s@]+(?=@)|(?<=[?&]password=)[^&\s]+?(?=&|:?\s|$)"
)
_LONGEST_MESSAGE = 4000
_LONGEST_PAGE = 300


class ClientError(Exception):
    """A request that failed."""

    transient: bool
    """Whether the same request may succeed later."""


class Unreachable(ClientError):
    """No usable response: refused, reset, timed out or malformed. The request may have been applied."""

    def __init__(self, host: str, detail: str, transient: bool = True) -> None:
        super().__init__(host, detail, transient)
        self.host = host
        self.detail = detail
        self.transient = transient

    def __str__(self) -> str:
        return f"No usable response from {self.host}: {self.detail}"


class ApiError(ClientError):
    """An error response from the server. `service` is the API that we called; `metadata` is from ErrorInfo."""

    def __init__(
        self,
        code: int,
        status: str = "",
        message: str = "",
        reason: str = "",
        service: str = "",
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(code, status, message, reason, service, metadata)
        self.code = code
        self.status = status
        self.message = message
        self.reason = reason
        self.service = service
        self.metadata = dict(metadata or {})
        self.busy = code in (400, 409, 429) and (reason == _BUSY_REASON or bool(_BUSY_TEXT.search(message)))
        is_rate_limit = code in (403, 429) and (reason in _RATE_REASONS or bool(_RATE_TEXT.search(message)))
        # GKE also responds with 429 to a lack of machines or quota, which slowing down does not cure.
        is_shortage = code == 429 and bool(_SHORTAGE_TEXT.search(message))
        self.throttled = self.busy or ((is_rate_limit or code == 429) and not is_shortage)
        """Whether other work, or a rate limit, is all that stands in the way."""
        self.transient = (
            self.throttled
            or code in (408, 429)
            or (code >= 500 and code != 501)
            or (code == 409 and status in ("ABORTED", "Conflict"))
        )

    @property
    def service_disabled(self) -> bool:
        """Whether the API is disabled in the call's quota project."""
        return self.reason in ("SERVICE_DISABLED", "accessNotConfigured")

    def __str__(self) -> str:
        heading = f"{self.code} {self.status}".strip()
        return f"{heading}: {self.message}" if self.message else heading


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these secrets, anything shaped like a token, or a URL's password."""
    for secret in secrets:
        if len(secret) >= 8:  # Anything shorter is no real token, and would blank out ordinary words.
            text = text.replace(secret, "[hidden]")
    return _TOKEN_SHAPES.sub("[hidden]", text)


def parse_object(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def error_from(code: int, text: str, service: str, host: str) -> ClientError:
    """The error for a response outside 2xx, whether in Google's format, OAuth's, Kubernetes' or none."""
    body = parse_object(text) or {}
    error = body.get("error")
    metadata: Any = None
    if isinstance(error, dict):
        info = next((item for item in _objects(error.get("details")) if item.get("reason")), None)
        source = info or next(iter(_objects(error.get("errors"))), {})
        status, message, reason = error.get("status"), error.get("message"), source.get("reason")
        metadata = source.get("metadata")
    elif isinstance(error, str):
        status, message, reason = error, body.get("error_description"), error
    elif body.get("kind") == "Status":
        # A refused eviction names its PodDisruptionBudget only among the causes.
        message = str(body.get("message") or "")
        causes = [str(cause.get("message") or "") for cause in _objects(dig(body, "details.causes"))]
        message = " ".join([message, *(cause for cause in causes if cause not in message)])
        status = reason = body.get("reason")
        metadata = body.get("details")
    elif code == 404 and service != KUBERNETES:
        # A proxy's or a wrong endpoint's 404 must never be taken to mean that the cluster is gone.
        return Unreachable(host, f"a 404 that is not the {service} API's own; check the endpoint", transient=False)
    else:
        status, message, reason = None, _summary(text), None
    return ApiError(
        code,
        str(status or responses.get(code, "")),
        str(message or "")[:_LONGEST_MESSAGE],
        str(reason or ""),
        service,
        metadata if isinstance(metadata, dict) else None,
    )


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _summary(page: str) -> str:
    """A short summary of a page: the failed checks of /readyz, the HTML title, or its first words."""
    failed = [line for line in page.splitlines() if line.startswith("[-]")]
    title = re.search(r"<title>([^<]*)</title>", page, re.IGNORECASE)
    text = "; ".join(failed) or (title[1] if title else re.sub(r"<[^<>]*>", " ", page))
    return " ".join(text.split())[:_LONGEST_PAGE]
