"""Gives each cluster three TLS endpoints on loopback, which respond only while the model says they are reachable."""

import base64
import functools
import json
import random
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from steady_gke.sandbox.clock import Clock
from steady_gke.sandbox.cloud import Credentials, DropConnection, Endpoints, Request, View
from steady_gke.sandbox.folder import Folder, read_json, write_atomically
from steady_gke.sandbox.gateway import Gateway
from steady_gke.sandbox.kubernetes.certificates import Authority
from steady_gke.sandbox.kubernetes.real import RealPlane
from steady_gke.sandbox.problems import SandboxError
from steady_gke.sandbox.server import LOOPBACK, Listener, Reply, Server

_HOSTS = {"public": LOOPBACK, "private": LOOPBACK, "dns": "localhost"}
# Pulumi's state stores these ports, so they lie below the system's range of ephemeral ports.
PORTS = range(10_000, 32_000)


@dataclass
class _Plane:
    folder: Path
    authorities: dict[int, Authority] = field(default_factory=dict)
    """By the serial of their credentials."""
    ports: dict[str, int] = field(default_factory=dict)
    real: RealPlane | None = None

    def endpoints(self, serial: int) -> Endpoints:
        addresses = {name: f"{host}:{self.ports[_numbered(name, serial)]}" for name, host in _HOSTS.items()}
        return Endpoints(**addresses, ca=base64.b64encode(self.authorities[serial].certificate).decode())


def _numbered(name: str, serial: int) -> str:
    """Returns the name of a port or a CA after `serial` rotations, which leave the DNS endpoint as it is."""
    return f"{name}-{serial}" if serial and name != "dns" else name


class Planes:
    """The model's `ControlPlanes`, on sockets."""

    _gateway: Gateway

    def __init__(self, folder: Folder, server: Server, clock: Clock, *, real: bool) -> None:
        self._folder = folder
        self._server = server
        self._clock = clock
        self._real = real
        self._dns = Authority(folder.authority)
        self.dns_authority = self._dns.certificate
        self._planes: dict[str, _Plane] = {}
        self._started: list[RealPlane] = []
        self._serving = threading.Event()

    def serve(self, gateway: Gateway) -> None:
        """Starts serving, and returns once the clusters that were loaded from disk respond again."""
        self._gateway = gateway
        self._serving.set()
        self._write_kubeconfig()
        loaded = list(self._started)
        for plane in loaded:
            plane.start(gateway)
        for plane in loaded:
            plane.wait_until_started()

    def stop(self) -> None:
        for plane in self._started:
            plane.stop()
        for plane in self._started:
            plane.join()

    def open(self, cluster_path: str, credentials: Sequence[Credentials]) -> list[Endpoints]:
        folder = self._folder.clusters / quote("_".join(cluster_path.split("/")[1::2]), safe="")
        plane = self._planes.get(cluster_path) or _Plane(folder)
        for each in credentials:
            if each.serial not in plane.authorities:
                plane.authorities[each.serial] = Authority(folder / f"{_numbered('ca', each.serial)}.pem")
            if each.expires is not None:
                plane.authorities[each.serial].expire_at(each.expires)
        self._listen_for(cluster_path, plane, [each.serial for each in credentials])
        self._planes[cluster_path] = plane
        self._write_kubeconfig()
        if self._real and not plane.real:
            # Only the sandbox itself connects to that server, so its CA takes no part in a rotation.
            plane.real = RealPlane(cluster_path, folder, Authority(folder / "backend-ca.pem"), self._clock)
            self._started.append(plane.real)
            if self._serving.is_set():
                plane.real.start(self._gateway)
        return [plane.endpoints(each.serial) for each in credentials]

    def close(self, cluster_path: str) -> None:
        if plane := self._planes.pop(cluster_path, None):
            for port in plane.ports.values():
                self._server.unlisten(port)
            if plane.real:
                plane.real.stop()
            shutil.rmtree(plane.folder, ignore_errors=True)
            self._write_kubeconfig()

    def public_keys(self, cluster_path: str) -> Sequence[bytes]:
        plane = self._planes.get(cluster_path)
        return [plane.real.public_key] if plane and plane.real else []

    def _listen_for(self, cluster_path: str, plane: _Plane, serials: list[int]) -> None:
        """Listens on the ports of these credentials, and on no others."""
        remembered = read_json(plane.folder / "ports.json") or {}
        wanted = {_numbered(endpoint, serial): (endpoint, serial) for serial in serials for endpoint in _HOSTS}
        for name, (endpoint, serial) in wanted.items():
            if name not in plane.ports:
                authority = self._dns if endpoint == "dns" else plane.authorities[serial]
                plane.ports[name] = self._listen(cluster_path, plane, endpoint, authority, remembered.get(name))
        for name in plane.ports.keys() - wanted.keys():
            self._server.unlisten(plane.ports.pop(name))
        write_atomically(plane.folder / "ports.json", json.dumps(plane.ports))

    def _listen(
        self, cluster_path: str, plane: _Plane, endpoint: str, authority: Authority, remembered: int | None
    ) -> int:
        listener = Listener(
            respond=functools.partial(self._respond, cluster_path, plane, endpoint),
            accepts=lambda: self._view_through(cluster_path, plane, endpoint) is not None,
            tls=lambda: authority.server_context,
        )
        for port in [remembered] if remembered else random.SystemRandom().sample(PORTS, 50):
            try:
                return self._server.listen(listener, port)
            except OSError as error:
                reason = error.strerror
        raise SandboxError(
            f"{cluster_path} needs port {port}: {reason}. Stop what uses it, such as a copy of this sandbox's folder."
        )

    def _view_through(self, cluster_path: str, plane: _Plane, endpoint: str) -> View | None:
        """Returns the cluster's view, or None while the endpoint is unreachable."""
        if not self._serving.is_set() or (plane.real and not plane.real.usable):
            return None
        view = self._gateway.cloud.kubernetes_view().get(cluster_path)
        return view if view and endpoint in view.reachable and self._planes.get(cluster_path) is plane else None

    def _respond(self, cluster_path: str, plane: _Plane, endpoint: str, request: Request, target: str) -> Reply:
        if not plane.real:
            return self._gateway.kubernetes(cluster_path, request, endpoint)
        if not (view := self._view_through(cluster_path, plane, endpoint)):
            raise DropConnection
        return plane.real.respond(request, target, view)

    def _write_kubeconfig(self) -> None:
        """Writes a kubeconfig with a context for each cluster, named as by gcloud. The newest is the current one."""
        names = {f"gke_{plane.folder.name}": plane.endpoints(max(plane.authorities)) for plane in self._planes.values()}
        credential = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "gke-gcloud-auth-plugin"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": name, "cluster": {"server": f"https://{at.public}", "certificate-authority-data": at.ca}}
                for name, at in names.items()
            ],
            "contexts": [{"name": name, "context": {"cluster": name, "user": "sandbox"}} for name in names],
            "users": [{"name": "sandbox", "user": {"exec": credential}}],
            "current-context": next(reversed(names), ""),
        }
        write_atomically(self._folder.kubeconfig, json.dumps(config, indent=1))
