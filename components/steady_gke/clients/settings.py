"""Reads the `gcp:` config keys and environment variables that pulumi-gcp reads. A key takes precedence."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from steady_gke.clients.google import CLOUD_SCOPE
from steady_gke.data import Json
from steady_gke.errors import InvalidInput, Problem

# In order of precedence. Their values are secrets or paths, so a connection names the key and never holds the value.
CREDENTIAL_KEYS = ("externalCredentials", "accessToken", "credentials")

_DEFAULT_SCOPES = (CLOUD_SCOPE, "https://www.googleapis.com/auth/userinfo.email")
# Service: its default base URL, and the keys that replace it. pulumi-gcp knows all but the last two.
_SERVICES = {
    "container": ("https://container.{}/v1beta1/", ("container",)),
    "compute": ("https://compute.{}/compute/v1/", ("compute",)),
    "iam": ("https://iam.{}/v1/", ("iam",)),
    "iamcredentials": ("https://iamcredentials.{}/v1/", ("iamCredentials",)),
    "resourcemanager": ("https://cloudresourcemanager.{}/v1/", ("resourceManager",)),
    "serviceusage": ("https://serviceusage.{}/v1/", ("serviceUsage",)),
    "cloudidentity": ("https://cloudidentity.{}/v1/", ("cloudIdentity",)),
    "gkehub": ("https://gkehub.{}/v1/", ("gkeHub", "gkeHub2")),
    "cloudkms": ("https://cloudkms.{}/v1/", ("kms",)),
    "orgpolicy": ("https://orgpolicy.{}/v2/", ("orgPolicy",)),
    "recommender": ("https://recommender.{}/v1/", ("recommender",)),
    "sts": ("https://sts.{}/v1/", ("sts",)),
}
# The fields of these differ between versions, so a custom endpoint gives the host and we keep our version.
_OWN_VERSION = {"container": "v1beta1", "gkehub": "v1", "orgpolicy": "v2"}


def _word(value: Any) -> str:
    text = str(value).strip()
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("must be one word of ASCII characters")
    return text


def _line(value: Any) -> str:
    text = " ".join(str(value).split())
    if not (text.isascii() and text.isprintable()):
        raise ValueError("must be ASCII text")
    return text


def _switch(value: Any) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "t", "1", "false", "f", "0"):
        raise ValueError("must be true or false")
    return text in ("true", "t", "1")


def _words(value: Any) -> list[str]:
    try:
        items = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        items = None
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ValueError('must be a list of strings, such as ["a", "b"]')
    return [_word(item) for item in items]


def _base_url(value: Any) -> str:
    try:
        parts = urlsplit(_word(value))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must be a base URL with its version and no password, such as https://example.com/v1/")
    return parts.geturl().rstrip("/") + "/"


def _endpoint_variable(name: str) -> str:
    return f"GOOGLE_{re.sub('(?=[A-Z])', '_', name).upper()}_CUSTOM_ENDPOINT"


# Key: how to read it, and the variable that stands in for it.
KEYS: dict[str, tuple[Callable[[Any], Any], str | None]] = {
    "impersonateServiceAccount": (_word, "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"),
    "impersonateServiceAccountDelegates": (_words, None),
    "scopes": (_words, None),
    "userProjectOverride": (_switch, "USER_PROJECT_OVERRIDE"),
    "billingProject": (_word, "GOOGLE_BILLING_PROJECT"),
    "requestReason": (_line, "CLOUDSDK_CORE_REQUEST_REASON"),
    "universeDomain": (_word, None),
    **{
        f"{name}CustomEndpoint": (_base_url, _endpoint_variable(name))
        for _, names in _SERVICES.values()
        for name in names
    },
}


@dataclass(frozen=True)
class Settings:
    """Everything about a connection but its secret."""

    endpoints: tuple[tuple[str, str], ...]
    scopes: tuple[str, ...]
    impersonate: str | None
    delegates: tuple[str, ...]
    user_project_override: bool
    billing_project: str | None
    quota_project: str | None
    request_reason: str | None


def read_keys(get: Callable[[str], Any], prefix: str = "gcp:") -> Json:
    """The validated values of the keys that are set and hold no secret. An error names a key with `prefix`."""
    return _checked({key: (prefix + key, get(key)) for key in KEYS})


def resolve(connection: Mapping[str, Any], environ: Mapping[str, str]) -> Settings:
    keys = read_keys(connection.get)
    variables = _checked(
        {key: (name, environ.get(name)) for key, (_, name) in KEYS.items() if name and key not in keys}
    )
    values = variables | keys
    endpoints = {}
    for service, (default, names) in _SERVICES.items():
        custom = (source.get(f"{name}CustomEndpoint") for source in (keys, variables) for name in names)
        url = next(filter(None, custom), default.format(values.get("universeDomain", "googleapis.com")))
        if service in _OWN_VERSION:
            url = re.sub(r"(?<!/)/v\d+((alpha|beta)\d*)?/$", f"/{_OWN_VERSION[service]}/", url)
        endpoints[service] = url
    return Settings(
        endpoints=tuple(endpoints.items()),
        scopes=tuple(values.get("scopes") or _DEFAULT_SCOPES),
        impersonate=values.get("impersonateServiceAccount"),
        delegates=tuple(values.get("impersonateServiceAccountDelegates", ())),
        user_project_override=values.get("userProjectOverride", False),
        billing_project=values.get("billingProject"),
        quota_project=environ.get("GOOGLE_CLOUD_QUOTA_PROJECT", "").strip() or None,
        request_reason=values.get("requestReason"),
    )


def _checked(raw: Mapping[str, tuple[str, Any]]) -> Json:
    values, problems = {}, []
    for key, (name, value) in raw.items():
        if value is None or not str(value).strip():
            continue
        try:
            values[key] = KEYS[key][0](value)
        except ValueError as error:
            problems.append(Problem(name, f"{error}."))
    if problems:
        raise InvalidInput(problems)
    return values
