"""Stacks from Python data, in the sandbox of a `project`."""

import os
import re
from collections import Counter

from steady_gke.automation import Stack
from support.project import BASE

# Without an account of its own, a cluster needs no gcp plugin, which makes its runs cheaper.
LEAN = {**BASE, "create_service_account": False, "remove_default_node_pool": True}


def enter(project, monkeypatch):
    """Gives this process the project's environment."""
    for name in os.environ.keys() - project.env.keys():
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("PULUMI_PYTHON_CMD")


def one_cluster(name, options=None, **inputs):
    return Stack(name, {"defaults": LEAN, "clusters": {name: inputs}}, **(options or {}))


def cluster_creates(project):
    return Counter(each.body["cluster"]["name"] for each in project.writes() if re.search("/clusters$", each.path))
