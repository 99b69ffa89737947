"""The interface between the model and whatever serves a cluster's Kubernetes API."""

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
    """A cluster's endpoints, each a host with or without a port. `ca` is a PEM certificate in base64."""

    public: str
    private: str
    dns: str
    ca: str


@dataclass(frozen=True)
class Credentials:
    """One CA of a cluster, with the IP addresses that serve under it."""

    serial: int = 0
    """How many rotations came before it."""
    expires: float | None = None
    """None leaves that to the control plane."""
    earlier_nodes: tuple[str, ...] = ()
    """The nodes that existed before it, and so do not use it."""


class ControlPlanes(Protocol):
    """Serves the clusters' Kubernetes APIs.

    Its methods run under the model's lock, so they must not wait for another thread that uses the model.
    """

    def open(self, cluster_path: str, credentials: Sequence[Credentials]) -> list[Endpoints]:
        """Returns the endpoints for each of `credentials`. It opens them if needed, and closes the cluster's others.

        It must be quick and idempotent: it is called when a cluster is created or rotated, and again after a load.
        """

    def close(self, cluster_path: str) -> None:
        """Discards a deleted cluster's control plane and everything in it."""

    def public_keys(self, cluster_path: str) -> Sequence[str | bytes]:
        """Returns the PEM keys that verify the cluster's service account tokens."""


@dataclass(frozen=True)
class View:
    """The objects that GKE manages inside a cluster at this moment, for a real control plane to mirror."""

    endpoints: Endpoints
    reachable: frozenset[str]
    """Which of `public`, `private` and `dns` accept connections."""
    nodes: tuple[Json, ...]
    """Whole Node objects. The control plane itself tracks whether one is cordoned."""
    kube_dns: bool
    """Whether the ConfigMap kube-system/kube-dns exists."""
    mesh_crd: bool
    """Whether the ControlPlaneRevision CRD exists."""
    revisions: Mapping[str, Json]
    """The revisions that Google creates in istio-system, by name, with their status."""


def token_issuer(cluster_path: str) -> str:
    """Returns the `iss` claim of a cluster's service account tokens."""
    return f"https://container.googleapis.com/v1/{cluster_path}"


class InProcessControlPlanes:
    """Addresses on which nothing listens, for callers that hand requests straight to `Cloud.handle_kubernetes`."""

    def open(self, cluster_path: str, credentials: Sequence[Credentials]) -> list[Endpoints]:
        digest = hashlib.sha256(cluster_path.encode()).digest()

        def endpoints(serial: int, expires: float | None) -> Endpoints:
            host = f"{digest[1]}.{(digest[2] + serial) % 254 + 1}"
            public, private = f"127.{1 + digest[0] % 100}.{host}", f"127.{101 + digest[0] % 100}.{host}"
            return Endpoints(public, private, f"gke-{digest.hex()[:16]}.gke.localhost", _certificate(serial, expires))

        return [endpoints(each.serial, each.expires) for each in credentials]

    def close(self, cluster_path: str) -> None:
        """Does nothing, because nothing listens."""

    def public_keys(self, cluster_path: str) -> Sequence[str]:
        return ()


@functools.cache
def _certificate(serial: int, expires: float | None) -> str:
    """Returns a valid certificate, because clients parse it. The fixed key signs nothing else."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding

    key = Ed25519PrivateKey.from_private_bytes(serial.to_bytes(32))
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "sandbox")])
    end = datetime.datetime(2050, 1, 1) if expires is None else datetime.datetime.fromtimestamp(expires, datetime.UTC)
    start = datetime.datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end.replace(tzinfo=None))
    certificate = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), True).sign(key, None)
    return base64.b64encode(certificate.public_bytes(Encoding.PEM)).decode()
