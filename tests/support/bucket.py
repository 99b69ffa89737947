"""A real S3 server (SeaweedFS) on loopback, for a Pulumi backend in a bucket."""

import contextlib
import http.client
import itertools
import json
import socket
import time
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from steady_gke.sandbox import toolchain
from steady_gke.sandbox.processes import Service

_SECRET_KEY = "test-secret-key"
_ACTIONS_BY_ACCESS_KEY = {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_OPTIONS = (
    *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false"),
    *("-dir=.", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0"),
    *("-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
)
_START_SECONDS = 120

on_both_backends = pytest.mark.parametrize("backend", ["folder", "s3"], indirect=True)
slow_in_a_bucket = pytest.mark.parametrize(
    "backend", ["folder", pytest.param("s3", marks=pytest.mark.slow)], indirect=True
)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def backend_url(port, prefix):
    return f"s3://state/{prefix}?endpoint=http://127.0.0.1:{port}&s3ForcePathStyle=true&region=us-east-1"


class S3Server:
    """Serves the bucket `state`. Pulumi uses the S3 port with keys, and the tests look through the filer's port."""

    def __init__(self, folder):
        self._folder = folder
        self._numbers = itertools.count()
        self.ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))

    def __enter__(self):
        users = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": _SECRET_KEY}], "actions": actions}
            for key, actions in _ACTIONS_BY_ACCESS_KEY.items()
        ]
        (self._folder / "s3.json").write_text(json.dumps({"identities": users}))
        weed = toolchain.install(toolchain.S3_SERVER) / "weed"
        ports = [f"-{name}={port}" for name, port in self.ports.items()]
        self._service = Service([str(weed), "server", *_OPTIONS, *ports], self._folder)
        deadline = time.monotonic() + _START_SECONDS
        while not self._takes_writes():
            assert self._service.alive, self._service.log.read_text()
            assert time.monotonic() < deadline, self._service.log.read_text()
            time.sleep(0.2)
        return self

    def __exit__(self, *error):
        self._service.stop()

    def _takes_writes(self):
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
            return self.call("PUT", "ready", b"yes")[0] == 201

    def call(self, method, key, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.ports["filer.port"])) as connection:
            connection.request(method, f"/buckets/state/{quote(key)}", body, {"Accept": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()

    def new_backend(self):
        return Backend(self, f"teams/{next(self._numbers)}")


@dataclass(frozen=True)
class Backend:
    """One prefix of the bucket. Keys are relative to it."""

    server: S3Server
    prefix: str

    @property
    def env(self):
        return {
            "PULUMI_BACKEND_URL": backend_url(self.server.ports["s3.port"], self.prefix),
            "AWS_ACCESS_KEY_ID": "writer",
            "AWS_SECRET_ACCESS_KEY": _SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        }

    def read(self, key):
        status, body = self.server.call("GET", f"{self.prefix}/{key}")
        assert status in (200, 404), body
        return body if status == 200 else None

    def write(self, key, content):
        status, body = self.server.call("PUT", f"{self.prefix}/{key}", content)
        assert status == 201, body

    def keys(self, under=".pulumi"):
        found = []
        for entry in json.loads(self.read(f"{under}/") or "{}").get("Entries") or ():
            key = f"{under}/{entry['FullPath'].rpartition('/')[2]}"
            is_folder = entry["Mode"] >> 31
            found += self.keys(key) if is_folder else [key]
        return found

    def upload(self, folder):
        """Moves the files of a backend in a folder here."""
        for file in [each for each in folder.rglob("*") if each.is_file()]:
            if file.suffix != ".attrs":
                self.write(file.relative_to(folder).as_posix(), file.read_bytes())
            file.unlink()

    def download(self, folder):
        for key in self.keys():
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(self.read(key))
