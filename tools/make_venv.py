"""Installs this checkout, with the extra that the argument names, into .venv/. An existing .venv/ is kept."""

import ast
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv/bin/python"
PIP = [str(PYTHON), "-m", "pip", "--disable-pip-version-check"]
# uv reads none of pip's settings: for each of them, uv's variable and what separates its values.
UV_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", " "),
    "extra-index-url": ("UV_INDEX", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "client-cert": ("SSL_CLIENT_CERT", " "),
    "proxy": ("HTTPS_PROXY", " "),
}


def succeeds(*command, **how):
    return subprocess.run(command, cwd=ROOT, check=False, **how).returncode == 0


def pip_settings():
    listing = subprocess.check_output([*PIP, "config", "list"], text=True)
    found = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key[len(section) :]: ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for key, value in found.items()
        if key.startswith(section)
    }


def uv_environment(settings):
    return {name: sep.join(settings[key].split()) for key, (name, sep) in UV_VARIABLES.items() if key in settings}


def install_with_uv(requirement):
    """Several times as fast as pip."""
    settings = pip_settings()
    if settings.keys() & {"no-index", "constraint"} or not succeeds(*PIP, "install", "--quiet", "uv"):
        return False
    command = [PYTHON.with_name("uv"), "pip", "install", "--quiet", "--python", PYTHON, "--editable", requirement]
    return succeeds(*command, env={**os.environ, **uv_environment(settings)})


def main(extra):
    if not PYTHON.with_name("pip").exists() or not PYTHON.exists():
        if sys.version_info < (3, 11):  # noqa: UP036
            sys.exit("steady-gke needs Python 3.11 or later. Name one: make PYTHON=python3.11")
        if not succeeds(sys.executable, "-m", "venv", ".venv"):
            sys.exit("Could not make .venv/. On Debian and Ubuntu, install the package python3-venv.")
    requirement = f".[{extra}]"
    if not install_with_uv(requirement) and not succeeds(*PIP, "install", "--editable", requirement):
        sys.exit("Could not install the dependencies.")


if __name__ == "__main__":
    main(sys.argv[1])
