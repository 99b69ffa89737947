"""A Pulumi project in a temporary folder, with a sandbox of its own, driven through the real CLI."""

import base64
import contextlib
import functools
import http.client
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from steady_gke.sandbox import Sandbox, environment, stacks
from steady_gke.sandbox.supervisor import process_table
from support.place import PLACE

REPOSITORY = Path(__file__).resolve().parents[2]
STACK = "dev"
BASE = {**PLACE, "deletion_protection": False}
# Only a hang should ever reach this, even on a crowded machine.
PATIENCE = 600


@functools.cache
def real_pulumi():
    return shutil.which("pulumi", path=environment.search_path(os.environ, real_kubernetes=False))


@functools.cache
def cli_version():
    env = os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"}
    with tempfile.TemporaryDirectory() as home:
        text = subprocess.check_output([real_pulumi(), "version"], env=env | {"PULUMI_HOME": home}, text=True)
    return tuple(int(part) for part in text.strip().lstrip("v").split("-")[0].split(".")[:3])


def old_cli():
    """Whether this is conda-forge's CLI, whose engine differs from a current one."""
    return cli_version() < (3, 200)


def thrifty_environment(folder):
    """Returns an environment that makes runs cheaper without changing what the engine does.

    `folder` must outlive the runs.
    """
    # The language host runs `pip list` to find plugins, at a second of CPU each time. This `pip` replays one result.
    listing = subprocess.check_output([sys.executable, "-m", "pip", "list", "-v", "--format", "json"], text=True)
    (folder / "pip.py").write_text(f"print({listing!r})\n")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PULUMI_", "PYTHONDONT"))}
    return inherited | {
        "PYTHONPATH": str(folder),
        "SSL_CERT_FILE": str(_empty(folder / "no-trust.pem")),
        "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
        "PULUMI_ERROR_OUTPUT_STRING": "true",
        "NO_COLOR": "1",
        "GOGC": "400",
    }


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def _empty(file):
    file.write_text("")
    return file


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    def json(self):
        return json.loads(self.stdout)

    def __contains__(self, words):
        return " ".join(words.split()) in " ".join(self.text.split())

    def __repr__(self):
        return f"exit {self.code}:\n{self.text}"


class Run:
    """A command in a session of its own, which tells its processes from all others."""

    def __init__(self, argv, cwd, env, input=None):
        self._argv = [str(argument) for argument in argv]
        self._files = Path(tempfile.mkdtemp(prefix="run-", dir=cwd.parent))
        (self._files / "in").write_text(input or "")
        with (
            (self._files / "in").open() as stdin,
            (self._files / "out").open("w") as stdout,
            (self._files / "err").open("w") as stderr,
        ):
            self.process = subprocess.Popen(
                self._argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )

    @property
    def text(self):
        return self._result().text

    def until(self, condition):
        """Waits for `condition()` to hold, and fails if the command ends first."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                assert condition(), f"{self._argv} never got there: {self._result()}"
            time.sleep(0.05)

    def wait_for(self, words):
        self.until(lambda: words in self._result())

    def interrupt(self):
        """Sends one Ctrl-C."""
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self, everything=False):
        """Sends SIGKILL to the command's process group.

        Pulumi's plugins have their own groups, and die only with `everything`.
        """
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        for pid in self.processes() if everything else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def processes(self):
        """Returns the ids of the command and of whatever it started, as far as they are alive."""
        return [pid for pid, (_, session) in process_table().items() if session == self.process.pid]

    def wait(self, ok=None):
        try:
            self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self._argv} hangs: {self._result()}") from None
        result = self._result()
        assert ok is None or ok == (result.code == 0), f"{self._argv}: {result}"
        return result

    def _result(self):
        return Result(self.process.returncode, *((self._files / f).read_text(errors="replace") for f in ("out", "err")))


class Project:
    """A project with its sandbox. `root` is empty, or a copy of the root of a project that was closed.

    With `s3_server`, its state is in a bucket while it is open.
    """

    def __init__(self, root, environ, *, speed=1000, kubernetes=None, s3_server=None, **options):
        self.bucket = s3_server and s3_server.new_backend()
        self.root = root
        self.path = root / "project"
        fresh = not self.path.exists()
        self._runs = []
        self._selected = False
        self.sandbox = Sandbox(
            root / "sandbox",
            speed=speed,
            kubernetes=kubernetes or ("light" if fresh else None),
            environ=environ,
            durable=False,
            **options,
        )
        if fresh:
            self.path.mkdir(parents=True)
            settings = yaml.safe_load((REPOSITORY / "Pulumi.yaml").read_text()) | {"runtime": "python"}
            (self.path / "Pulumi.yaml").write_text(yaml.safe_dump(settings))
            self.program((REPOSITORY / "__main__.py").read_text())
            self.configure(clusters={})

    def __enter__(self):
        self.sandbox.__enter__()
        self.cloud = self.sandbox.cloud
        # The product must find its own way to a cluster, so the sandbox's kubeconfig is hidden.
        self.env = self.sandbox.env | {"KUBECONFIG": str(_empty(self.root / "no-kubeconfig"))}
        if self.bucket:
            self.env = {name: value for name, value in self.env.items() if not name.startswith("AWS_")}
            self.env |= self.bucket.env
            self.bucket.upload(self.sandbox.directory / "state")
        return self

    def __exit__(self, *error):
        for run in self._runs:
            run.kill(everything=True)
        if self.bucket:
            self.bucket.download(self.sandbox.directory / "state")
        self.sandbox.__exit__(*error)

    def program(self, text):
        (self.path / "__main__.py").write_text(text)

    def configure(self, clusters=None, defaults=BASE, config=None):
        ours = {"steady-gke:defaults": defaults, "steady-gke:clusters": clusters}
        values = {key: value for key, value in ours.items() if value is not None} | (config or {})
        # The quotes keep the sandbox from removing this salt as one that it added.
        text = f'encryptionsalt: "{stacks.SALT}"\n' + yaml.safe_dump({"config": json.loads(json.dumps(values))})
        (self.path / f"Pulumi.{STACK}.yaml").write_text(text)

    def start(self, *argv, env=None, input=None):
        if not self._selected:
            self._selected = True
            self.pulumi("stack", "select", STACK, "--create")
        merged = {name: value for name, value in (self.env | (env or {})).items() if value is not None}
        self._runs.append(Run(argv, self.path, merged, input))
        return self._runs[-1]

    def start_up(self, *args, **how):
        return self.start(real_pulumi(), "up", "--yes", "--skip-preview", *args, **how)

    def run(self, *argv, ok=True, **how):
        return self.start(*argv, **how).wait(ok)

    def cli(self, *args, **how):
        return self.run("steady-gke", *args, **how)

    def pulumi(self, *args, **how):
        return self.run(real_pulumi(), *args, **how)

    def preview(self, *args, **how):
        return self.pulumi("preview", *args, **how)

    def _change(self, verb, *args, preview=False, **how):
        return self.pulumi(verb, "--yes", *([] if preview else ["--skip-preview"]), *args, **how)

    up = functools.partialmethod(_change, "up")
    refresh = functools.partialmethod(_change, "refresh")
    destroy = functools.partialmethod(_change, "destroy")

    def outputs(self):
        return self.pulumi("stack", "output", "--json", "--show-secrets").json()

    def stored(self, under):
        """Returns the content of each JSON file in a folder of the backend, such as `locks`, by its key."""
        if self.bucket:
            return {key: self.bucket.read(key) for key in self.bucket.keys(f".pulumi/{under}") if key.endswith(".json")}
        root = self.sandbox.directory / "state"
        return {str(file.relative_to(root)): file.read_bytes() for file in root.glob(f".pulumi/{under}/**/*.json")}

    def _deployment(self):
        files = [content for key, content in self.stored("stacks").items() if key.endswith(f"/{STACK}.json")]
        checkpoint = json.loads(files[0])["checkpoint"] if files else {}
        # An old CLI's `pulumi state` commands spell the key with a capital.
        return checkpoint.get("latest") or checkpoint.get("Latest") or {}

    def state(self):
        return self._deployment().get("resources") or []

    def pending(self):
        return self._deployment().get("pending_operations") or []

    def urn(self, ending):
        """Returns the URN of the one resource with that name, or else of the one whose URN ends so."""
        urns = [resource["urn"] for resource in self.state()]
        found = [urn for urn in urns if urn.endswith(f"::{ending}")] or [urn for urn in urns if urn.endswith(ending)]
        assert len(found) == 1, f"{ending!r} fits {found} of {urns}"
        return found[0]

    def writes(self):
        return [entry for entry in self.cloud.log if entry.write and entry.applied]

    def kubernetes(self, cluster, method, path, body=None):
        return call_kubernetes(self.sandbox, cluster, method, path, body)


def call_kubernetes(sandbox, cluster, method, path, body=None):
    """Sends one request, as the user, to the named cluster's public endpoint. A PATCH is a merge patch."""
    (view,) = (view for key, view in sandbox.cloud.kubernetes_view().items() if key.endswith(f"/{cluster}"))
    trust = ssl.create_default_context(cadata=base64.b64decode(view.endpoints.ca).decode())
    headers = {
        "Authorization": f"Bearer {sandbox.env['GOOGLE_OAUTH_ACCESS_TOKEN']}",
        "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
    }
    with contextlib.closing(http.client.HTTPSConnection(view.endpoints.public, context=trust)) as connection:
        connection.request(method, path, body and json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode()
    return response.status, json.loads(text) if text.startswith("{") else text
