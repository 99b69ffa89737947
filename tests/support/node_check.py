"""A rollout's check, as a user might write one: `python node_check.py VERSION`.

It fails unless every node of every context has the minor version, or if the file `unwell-STACK` exists. It leaves a
request with `PASSED` in the sandbox's log when it has passed.
"""

import base64
import contextlib
import http.client
import json
import os
import ssl
import sys
from pathlib import Path
from urllib.parse import urlsplit

import yaml

PASSED = "check=passed"


def nodes(kubeconfig, context, selector=""):
    config = yaml.safe_load(Path(kubeconfig).read_text())

    def named(kind, name):
        return next(each[kind] for each in config[f"{kind}s"] if each["name"] == name)

    names = named("context", context)
    cluster, token = named("cluster", names["cluster"]), Path(named("user", names["user"])["tokenFile"]).read_text()
    trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with contextlib.closing(http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=trust)) as server:
        server.request("GET", f"/api/v1/nodes?labelSelector={selector}", headers={"Authorization": f"Bearer {token}"})
        return json.load(server.getresponse())["items"]


if __name__ == "__main__":
    kubeconfig, stack = os.environ["KUBECONFIG"], os.environ["STEADY_GKE_STACK"]
    if Path(f"unwell-{stack}").exists():
        sys.exit(f"{stack} takes no orders")
    for context in os.environ["STEADY_GKE_CONTEXTS"].split():
        versions = {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes(kubeconfig, context)}
        if {version.rpartition("-")[0].rpartition(".")[0] for version in versions} != {f"v{sys.argv[1]}"}:
            sys.exit(f"{context} has nodes at {versions}")
        nodes(kubeconfig, context, PASSED)
