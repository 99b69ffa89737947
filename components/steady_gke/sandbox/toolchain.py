"""The programs that the sandbox runs, installed from conda-forge into a per-user cache on first use."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from steady_gke.sandbox.problems import SandboxError


@dataclass(frozen=True)
class Bundle:
    name: str
    specs: tuple[str, ...]
    programs: tuple[str, ...]
    location: str = field(default="bin/{}", repr=False)
    """Where the packages put a program, as a glob."""


PULUMI = Bundle(
    "pulumi",
    ("pulumi-core 3.125.*", "pulumi-sdk-python 3.125.*"),
    ("pulumi", "pulumi-language-python", "pulumi-language-python-exec", "pulumi-resource-pulumi-python"),
)
KUBERNETES = Bundle(
    "kubernetes",
    ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd 3.*"),
    ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl"),
)
GOOGLE_PROVIDER = Bundle(
    "google-provider", ("terraform-provider-google 7.33.*",), ("terraform-provider-google",), "plugins/**/{}_v*"
)
S3_SERVER = Bundle("s3-server", ("seaweedfs 4.18.*",), ("weed",))


def cache_dir() -> Path:
    if chosen := os.environ.get("STEADY_GKE_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "steady-gke"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache's folder `name`, calling `fill` to create it on first use.

    The folder appears complete or not at all, even with concurrent callers.
    """
    target = cache_dir() / name
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = target.with_name(f"{target.name}.lock").open("w")
    except OSError as error:
        raise SandboxError(f"Cannot write to the cache: {error}. Set STEADY_GKE_CACHE to another folder.") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.is_dir():
            staging = target.with_name(f"{target.name}.partial")
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            fill(staging)
            staging.rename(target)
    return target


def install(bundle: Bundle) -> Path:
    """Installs a bundle unless it is cached, and returns a folder that holds only its programs."""
    digest = hashlib.sha256(repr(bundle).encode()).hexdigest()[:8]
    return cached(f"{bundle.name}-{digest}", lambda folder: _fill(bundle, folder))


def pulumi_folders(environ: Mapping[str, str]) -> list[Path]:
    """Returns the folders to append to the PATH for Pulumi to run Python programs: none, if the user's own can."""
    path = environ.get("PATH", os.defpath)
    if own := shutil.which("pulumi", path=path):
        beside = Path(own).resolve().parent
        if shutil.which("pulumi-language-python", path=f"{beside}{os.pathsep}{path}"):
            return []
    return [install(PULUMI)]


def _fill(bundle: Bundle, folder: Path) -> None:
    print(f"sandbox: installing {', '.join(bundle.specs)} from conda-forge into {folder.parent}", file=sys.stderr)
    work = folder / "work"
    try:
        asyncio.run(_download(bundle, work))
    except Exception as error:  # rattler's errors share no base class
        raise SandboxError(f"Could not install {bundle.name} from conda-forge: {error}") from None
    for program in bundle.programs:
        (installed,) = (work / "prefix").glob(bundle.location.format(program))
        installed.rename(folder / program)
    shutil.rmtree(work)


async def _download(bundle: Bundle, work: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        bundle.specs,
        gateway=rattler.Gateway(cache_dir=work / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # These are Go programs that need only the C library, so their dependencies (a whole Python) are left out.
    wanted = {spec.split()[0] for spec in bundle.specs}
    records = [record for record in records if record.name.normalized in wanted]
    await rattler.install(records, work / "prefix", cache_dir=work / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        pulumi_folders(os.environ)
        install(KUBERNETES)
        install(S3_SERVER)
    except SandboxError as problem:
        sys.exit(str(problem))
