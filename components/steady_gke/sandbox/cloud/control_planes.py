"""The seam between the model and whatever answers for a cluster's Kubernetes API."""

import base64
import datetime
import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from steady_gke.sandbox.cloud.messages import Json


@dataclass(frozen=True)
class Endpoints:
    """Each address is a host, with or without a port. `ca` is a PEM certificate in base64."""

    public: str
    private: str
    dns: str
    ca: str


class ControlPlanes(Protocol):
    """Called under the model's lock, so a method must not wait for another thread that uses the model."""

    def open(self, cluster_path: str) -> Endpoints:
        """Quick and idempotent. Called when a cluster is created, and again after a load."""

    def close(self, cluster_path: str) -> None:
        """The cluster is gone, and so is everything in it."""

    def public_keys(self, cluster_path: str) -> Sequence[str | bytes]:
        """The PEM keys that verify the cluster's service account tokens."""


@dataclass(frozen=True)
class View:
    """What GKE would have done inside a cluster by now, for a real control plane to mirror."""

    endpoints: Endpoints
    reachable: frozenset[str]
    """Which of `public`, `private` and `dns` accept connections."""
    nodes: tuple[Json, ...]
    """Whole Node objects. Whether one is cordoned is the control plane's own business."""
    kube_dns: bool
    """The config map kube-system/kube-dns exists."""
    mesh_crd: bool
    """The ControlPlaneRevision kind exists."""
    revisions: Mapping[str, Json]
    """The revisions that Google makes in istio-system, by name, with their status."""


def token_issuer(cluster_path: str) -> str:
    """The `iss` of a cluster's service account tokens."""
    return f"https://container.googleapis.com/v1/{cluster_path}"


class InProcessControlPlanes:
    """Addresses on which nothing listens, for callers that hand requests straight to `Cloud.handle_kubernetes`."""

    def open(self, cluster_path: str) -> Endpoints:
        digest = hashlib.sha256(cluster_path.encode()).digest()
        host = f"{digest[1]}.{digest[2] % 254 + 1}"
        public, private = f"127.{1 + digest[0] % 100}.{host}", f"127.{101 + digest[0] % 100}.{host}"
        return Endpoints(public, private, f"gke-{digest.hex()[:16]}.gke.localhost", _certificate())

    def close(self, cluster_path: str) -> None:
        """There is nothing to stop."""

    def public_keys(self, cluster_path: str) -> Sequence[str]:
        return ()


@functools.cache
def _certificate() -> str:
    """A real certificate, because clients parse it. The fixed key signs nothing else."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding

    key = Ed25519PrivateKey.from_private_bytes(bytes(32))
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "sandbox")])
    validity = datetime.datetime(2020, 1, 1), datetime.datetime(2050, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *validity)
    certificate = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), True).sign(key, None)
    return base64.b64encode(certificate.public_bytes(Encoding.PEM)).decode()
