"""The environment of a command in the sandbox, and the programs and plugins that it finds there."""

import importlib.metadata
import os
import re
import shlex
import shutil
import ssl
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from steady_gke.sandbox import stacks, toolchain
from steady_gke.sandbox.folder import Folder, write_atomically
from steady_gke.sandbox.problems import SandboxError

_ENDPOINTS = {
    "CONTAINER": "container/v1beta1",
    "COMPUTE": "compute/v1",
    "IAM": "iam/v1",
    "IAM_BETA": "iam/v1",  # Where Terraform's provider creates service accounts.
    "IAM_CREDENTIALS": "iamcredentials/v1",
    "RESOURCE_MANAGER": "resourcemanager/v1",
    "SERVICE_USAGE": "serviceusage/v1",
    "CLOUD_IDENTITY": "cloudidentity/v1",
    "GKE_HUB": "gkehub/v1",
    "GKE_HUB2": "gkehub/v1",
    "STS": "sts/v1",
    "KMS": "cloudkms/v1",
    "ORG_POLICY": "orgpolicy/v2",
    "RECOMMENDER": "recommender/v1",
}
# Variables that could point a program at the real Google, a real cluster or a real backend.
_SCRUBBED = re.compile(
    r"(GOOGLE|GCLOUD|CLOUDSDK|GCE|KUBERNETES)_.*|KUBECONFIG|USER_PROJECT_OVERRIDE|(?i:(HTTPS?|ALL|NO|GRPC)_PROXY)"
    r"|PULUMI_(ACCESS_TOKEN|API|CREDENTIALS_PATH)"
)
_TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_AUTH_PLUGIN = (
    """printf '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", """
    """"status": {"token": "%s"}}\\n' "$GOOGLE_OAUTH_ACCESS_TOKEN\""""
)


def combine(environ: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """Returns the user's environment without the variables in `_SCRUBBED`, plus the sandbox's `own`."""
    combined = {name: value for name, value in environ.items() if not _SCRUBBED.fullmatch(name)} | dict(own)
    if not {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"} & combined.keys():
        combined["PULUMI_CONFIG_PASSPHRASE"] = stacks.PASSPHRASE
    return combined


def variables(folder: Folder, url: str, token: str, speed: float) -> dict[str, str]:
    address = url.removeprefix("http://")
    return {
        **{f"GOOGLE_{service}_CUSTOM_ENDPOINT": f"{url}/{base}/" for service, base in _ENDPOINTS.items()},
        **dict.fromkeys(_TRUST, str(folder.trust)),
        **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), address),
        "GOOGLE_OAUTH_ACCESS_TOKEN": token,
        "CLOUDSDK_CONFIG": str(folder.path / "gcloud"),
        "KUBECONFIG": str(folder.kubeconfig),
        "KUBECACHEDIR": str(folder.path / "kube-cache"),
        "PULUMI_BACKEND_URL": folder.backend.as_uri(),
        "PULUMI_HOME": str(folder.pulumi_home),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "STEADY_GKE_SANDBOX_DIR": str(folder.path),
        "STEADY_GKE_SANDBOX_URL": url,
        "STEADY_GKE_SANDBOX_SPEED": repr(speed),
    }


def search_path(environ: Mapping[str, str], *, real_kubernetes: bool) -> str:
    """Returns the PATH: this interpreter's scripts, the user's PATH, then the tools that the user lacks."""
    # Inside another sandbox, its `pulumi` is not the user's.
    outer = environ.get("STEADY_GKE_SANDBOX_DIR")
    hidden = str(Folder(Path(outer)).programs) if outer else None
    own = [entry for entry in environ.get("PATH", os.defpath).split(os.pathsep) if entry != hidden]
    added = toolchain.pulumi_folders({"PATH": os.pathsep.join(own)})
    if real_kubernetes:
        added.append(toolchain.install(toolchain.KUBERNETES))
    return os.pathsep.join([sysconfig.get_path("scripts"), *own, *map(str, added)])


def write_files(
    folder: Folder, environ: Mapping[str, str], path: str, authority: bytes, *, real_kubernetes: bool
) -> None:
    """Writes the CA bundle, wrapper scripts and plugins that the environment points to.

    They hold paths of this machine, so each start rewrites them.
    """
    folder.backend.mkdir(exist_ok=True)
    write_atomically(folder.trust, _system_trust(environ) + b"\n" + authority)
    pulumi = shutil.which("pulumi", path=path)
    assert pulumi
    _script(folder.programs / "pulumi", _exec(sys.executable, "-IS", stacks.__file__, str(folder.path), pulumi))
    _script(folder.programs / "gke-gcloud-auth-plugin", _AUTH_PLUGIN)
    for name in ("gcp", "kubernetes"):
        version = importlib.metadata.version(f"pulumi-{name}")
        command = _exec(sys.executable, "-P", "-m", f"steady_gke.sandbox.plugins.{name}", version)
        if name == "gcp" and (provider := google_provider(environ)):
            command = _exec(
                sys.executable, "-P", "-m", "steady_gke.sandbox.plugins.gcp_forwarding", version, str(provider)
            )
        # The real plugin reads a cluster's OpenAPI documents, which only a real control plane serves.
        if name == "kubernetes" and real_kubernetes and (real := kubernetes_plugin(environ)):
            # It copies each kubeconfig to a temporary file, and never removes that.
            folder.scratch.mkdir(exist_ok=True)
            command = f"export TMPDIR={shlex.quote(str(folder.scratch))}; {_exec(str(real))}"
        _script(folder.pulumi_home / "plugins" / f"resource-{name}-v{version}" / f"pulumi-resource-{name}", command)


def google_provider(environ: Mapping[str, str]) -> Path | None:
    """Returns Terraform's google provider, if the user names one for the `gcp` plugin to forward to."""
    return _named_program(environ, "STEADY_GKE_GOOGLE_PROVIDER")


def kubernetes_plugin(environ: Mapping[str, str]) -> Path | None:
    """Returns the real Kubernetes plugin, if the user names one or has the one that matches the installed SDK."""
    if named := _named_program(environ, "STEADY_GKE_KUBERNETES_PLUGIN"):
        return named
    if "STEADY_GKE_SANDBOX_DIR" in environ:
        return None
    home = Path(environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    version = importlib.metadata.version("pulumi-kubernetes")
    installed = home / "plugins" / f"resource-kubernetes-v{version}" / "pulumi-resource-kubernetes"
    return installed if installed.is_file() else None


def _named_program(environ: Mapping[str, str], variable: str) -> Path | None:
    if not (named := environ.get(variable)):
        return None
    if not shutil.which(os.path.abspath(named)):
        raise SandboxError(f"{variable} names {named}, which is not a program.")
    return Path(named).absolute()


def _system_trust(environ: Mapping[str, str]) -> bytes:
    for candidate in (*map(environ.get, _TRUST), ssl.get_default_verify_paths().cafile):
        if candidate and os.path.isfile(candidate):
            return Path(candidate).read_bytes()
    return b""


def _exec(*command: str) -> str:
    return f'exec {shlex.join(command)} "$@"'


def _script(path: Path, line: str) -> None:
    write_atomically(path, f"#!/bin/sh\n{line}\n", mode=0o755)
