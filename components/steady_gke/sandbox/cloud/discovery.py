"""Google's discovery documents: which methods exist, and what their messages may hold."""

import datetime
import functools
import importlib.util
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steady_gke.sandbox.cloud.messages import Json

VERSIONS = {
    "container": ("v1beta1", "v1"),
    "compute": ("v1", "beta"),
    "iam": ("v1",),
    "iamcredentials": ("v1",),
    "resourcemanager": ("v1",),
    "serviceusage": ("v1", "v1beta1"),
    "cloudidentity": ("v1",),
    "gkehub": ("v1", "v1beta"),
    "sts": ("v1",),
    "cloudkms": ("v1",),
    "orgpolicy": ("v2",),
    "recommender": ("v1",),
}

# The documents do not say which scalars keep a zero value. These do, by the container API's protos.
_KEEPS_ZERO = {
    "AdvancedDatapathObservabilityConfig": "enableRelay",
    "AdvancedMachineFeatures": "threadsPerCore enableNestedVirtualization",
    "AutoIpamConfig": "enabled",
    "AutoprovisioningNodePoolDefaults": "insecureKubeletReadonlyPortEnabled",
    "ClusterNetworkPerformanceConfig": "totalEgressBandwidthTier",
    "ClusterUpdate": "desiredEnablePrivateEndpoint desiredDefaultEnablePrivateNodes desiredEnableFqdnNetworkPolicy "
    "desiredEnableMultiNetworking desiredInTransitEncryptionConfig desiredEnableCiliumClusterwideNetworkPolicy "
    "desiredDisableL4LbFirewallReconciliation",
    "DNSEndpointConfig": "allowExternalTraffic enableK8sTokensViaDns enableK8sCertsViaDns",
    "GPUDriverInstallationConfig": "gpuDriverVersion",
    "HugepagesConfig": "hugepageSize2m hugepageSize1g",
    "IPEndpointsConfig": "enabled enablePublicEndpoint globalAccess",
    "MasterAuthorizedNetworksConfig": "gcpPublicCidrsAccessEnabled privateEndpointEnforcementEnabled",
    "MeshCertificates": "enableCertificates",
    "Metric": "intValue doubleValue stringValue",
    "NetworkConfig": "enableFqdnNetworkPolicy inTransitEncryptionConfig enableCiliumClusterwideNetworkPolicy "
    "defaultEnablePrivateNodes disableL4LbFirewallReconciliation",
    "NetworkPerformanceConfig": "totalEgressBandwidthTier",
    "NodeConfig": "localSsdEncryptionMode flexStart",
    "NodeDrainConfig": "respectPdbDuringNodePoolDeletion",
    "NodeKubeletConfig": "cpuCfsQuota insecureKubeletReadonlyPortEnabled singleProcessOomKill "
    "shutdownGracePeriodSeconds shutdownGracePeriodCriticalPodsSeconds",
    "NodeNetworkConfig": "enablePrivateNodes",
    "PodAutoscaling": "hpaProfile",
    "ProtectConfig": "workloadVulnerabilityMode",
    "RBACBindingConfig": "enableInsecureBindingSystemUnauthenticated enableInsecureBindingSystemAuthenticated",
    "RotationConfig": "enabled",
    "SecretManagerConfig": "enabled",
    "SecretSyncConfig": "enabled",
    "SecurityPostureConfig": "mode vulnerabilityMode",
    "StandardRolloutPolicy": "batchPercentage batchNodeCount",
    "SwapConfig": "enabled",
    "SyncRotationConfig": "enabled",
    "UpdateNodePoolRequest": "flexStart",
    "WorkloadConfig": "auditMode",
    "WorkloadPolicyConfig": "allowNetAdmin autopilotCompatibilityAuditingEnabled",
}
_INTEGER_BITS = {"int32": 31, "uint32": 32, "int64": 63, "uint64": 64}
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_DURATION = re.compile(r"-?[0-9]{1,12}(\.[0-9]{1,9})?s")
_PARAMETER = re.compile(r"\{[^}]*\}")


def api_name(service: str) -> str:
    return "cloudresourcemanager" if service == "resourcemanager" else service


@dataclass(frozen=True)
class Method:
    request: str | None
    response: str | None
    parameters: frozenset[str]


class Document:
    def __init__(self, service: str, version: str) -> None:
        # Found without importing the package, which is slow to import.
        package = importlib.util.find_spec("googleapiclient")
        if package is None or package.origin is None:
            raise ModuleNotFoundError("The sandbox needs google-api-python-client: install steady-gke[sandbox].")
        folder = Path(package.origin).parent / "discovery_cache" / "documents"
        source = json.loads((folder / f"{api_name(service)}.{version}.json").read_bytes())
        self._schemas: Json = source["schemas"]
        self._drops_zeros = service != "compute"
        self._common_parameters = frozenset(source["parameters"])
        self._methods = [
            (_PARAMETER.sub("*", (method.get("flatPath") or method["path"]).removeprefix(f"{version}/")), method)
            for method in _methods(source)
        ]

    def method(self, verb: str, path: str) -> Method | None:
        """Returns the most specific method that serves a path, which is relative to the versioned base URL."""
        parts = re.split("([/:])", path)
        found = [
            (pattern.count("*"), method)
            for pattern, method in self._methods
            if method["httpMethod"] == verb
            and pattern.count("/") == path.count("/")
            and len(wanted := re.split("([/:])", pattern)) == len(parts)
            and all(expected in ("*", part) for expected, part in zip(wanted, parts, strict=True))
        ]
        if not found:
            return None
        best = min(found, key=lambda pair: pair[0])[1]
        schemas = (best.get(side, {}).get("$ref") for side in ("request", "response"))
        return Method(next(schemas), next(schemas), self._common_parameters | set(best.get("parameters", ())))

    def has_field(self, schema: str, name: str) -> bool:
        return name in self._schemas[schema].get("properties", {})

    def decode(self, schema: str, value: Any) -> tuple[Json, list[str]]:
        """Returns the message as Google would echo it, without its invalid fields, and a list of the problems."""
        problems: list[str] = []
        return self._message(schema, value, "", problems) or {}, problems

    def _message(self, schema: str, value: Any, where: str, problems: list[str]) -> Json | None:
        if not isinstance(value, dict):
            problems.append(f"Invalid value at '{where}' ({schema}), {json.dumps(value)}")
            return None
        fields = self._schemas[schema].get("properties", {})
        message = {}
        for name, item in value.items():
            if (spec := fields.get(name)) is None:
                problems.append(
                    f"Invalid JSON payload received. Unknown name \"{name}\" at '{where}': Cannot find field."
                )
            elif item is not None:
                decoded = self._value(spec, item, f"{where}.{name}" if where else name, problems)
                if decoded is not None and not self._is_dropped(schema, name, spec, decoded):
                    message[name] = decoded
        return message

    def _is_dropped(self, schema: str, name: str, spec: Json, value: Any) -> bool:
        if "$ref" in spec or not self._drops_zeros:
            return False
        zero = spec["enum"][0] if "enum" in spec else "0" if spec.get("format") in _INTEGER_BITS else None
        return (not value or value == zero) and name not in _KEEPS_ZERO.get(schema, "").split()

    def _value(self, spec: Json, value: Any, where: str, problems: list[str]) -> Any:
        if "$ref" in spec:
            return self._message(spec["$ref"], value, where, problems)
        kind = spec["type"]
        if kind == "any":
            return value
        if kind == "array" and isinstance(value, list):
            return [self._value(spec["items"], item, f"{where}[{i}]", problems) for i, item in enumerate(value)]
        if kind == "object" and isinstance(value, dict):
            entry = spec.get("additionalProperties", {"type": "any"})
            return {key: self._value(entry, item, f"{where}[{key}]", problems) for key, item in value.items()}
        if (scalar := _scalar(spec, value)) is None:
            expected = "enum" if "enum" in spec else spec.get("format", kind)
            problems.append(f"Invalid value at '{where}' ({expected}), {json.dumps(value)}")
        return scalar


def _methods(resource: Json) -> Iterator[Json]:
    yield from resource.get("methods", {}).values()
    for child in resource.get("resources", {}).values():
        yield from _methods(child)


def _scalar(spec: Json, value: Any) -> Any:
    """Returns the value in its canonical form, or None if its type is wrong. 3.0 is not an integer here."""
    kind, form = spec["type"], spec.get("format")
    if kind == "boolean":
        return value if isinstance(value, bool) else None
    if form in _INTEGER_BITS:
        fits = _INTEGER.fullmatch(str(value)) and int(value).bit_length() <= _INTEGER_BITS[form]
        return None if not fits else int(value) if kind == "integer" else str(int(value))
    if kind == "number":
        return value if type(value) in (int, float) else None
    if kind != "string" or not isinstance(value, str):
        return None
    if "enum" in spec:
        return value if value in spec["enum"] else None
    if form == "google-duration":
        return f"{float(value[:-1]):.3f}".removesuffix(".000") + "s" if _DURATION.fullmatch(value) else None
    return _instant(value) if form == "google-datetime" else value


def _instant(text: str) -> str | None:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.astimezone(datetime.UTC).isoformat().replace("+00:00", "Z") if moment.tzinfo else None


@functools.cache
def document(service: str, version: str) -> Document:
    return Document(service, version)


def read_as(service: str, schema: str, value: Json) -> Json:
    """Decodes a resource that a user wrote, or raises ValueError. Keys that begin with `_` are not Google's."""
    googles = {key: item for key, item in value.items() if not key.startswith("_")}
    message, problems = document(service, VERSIONS[service][0]).decode(schema, googles)
    if problems:
        raise ValueError(f"It is not a {schema} of Google's API. {' '.join(problems)}")
    return message


def request_problems(service: str, verb: str, path: str, body: Any, *, version: str = "") -> list[str]:
    """Lists the reasons why Google would not parse this request. `path` is relative to the versioned base URL."""
    return _problems("request", service, version, verb, path, body)


def response_problems(service: str, verb: str, path: str, body: Any, *, version: str = "") -> list[str]:
    """Lists the reasons why Google could not have sent this response."""
    return _problems("response", service, version, verb, path, body)


def _problems(side: str, service: str, version: str, verb: str, path: str, body: Any) -> list[str]:
    source = document(service, version or VERSIONS[service][0])
    if (method := source.method(verb, path)) is None:
        return [f"{service} has no method {verb} {path}"]
    if (schema := getattr(method, side)) is None:
        return [f"{verb} {path} has no {side} body"] if body else []
    return source.decode(schema, body or {})[1]
