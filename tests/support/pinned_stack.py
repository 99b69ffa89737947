"""Stacks that earlier code made, kept with the sandbox's cloud as it was then.

When the stored format gains something, add fixtures and leave the old ones as they are:

    PYTHONPATH=tests .venv/bin/python -m support.pinned_stack format-2
"""

import dataclasses
import json
import sys
import tempfile
from pathlib import Path

from support.project import Project, thrifty_environment

FOLDER = Path(__file__).parents[1] / "data" / "stacks"
SHOP = {
    "module": "private-cluster",
    "cluster_resource_labels": {"env": "test"},
    "add_master_webhook_firewall_rules": True,
    "stub_domains": {"corp.example": ["10.9.0.2"]},
    "configure_ip_masq": True,
    "node_pools": [{"name": "work", "max_count": 3}, {"name": "fixed", "autoscaling": False, "rotation": "one"}],
    "workload_identities": [
        {"name": "orders-api", "namespace": "shop", "create_namespace": True, "roles": ["roles/pubsub.subscriber"]}
    ],
    "asm": {},
}
# By the ending of the file's name. The second has the kinds of resource that the first lacks.
CLUSTERS = {
    "": SHOP,
    "-by-hand": {
        "service_account_name": "shop-nodes",
        "upstream_nameservers": ["10.9.0.3"],
        "workload_identities": [{"name": "reports", "direct_grants": True, "roles": ["roles/bigquery.jobUser"]}],
        "fleet_membership": {},
        "asm": {"enable_cni": True, "inject_namespaces": ["shop"]},
    },
}
_KUBE_DNS = "/api/v1/namespaces/kube-system/configmaps/kube-dns"


def _addresses(project):
    """Every sandbox draws its own ports and CA."""
    (view,) = project.cloud.kubernetes_view().values()
    return dataclasses.asdict(view.endpoints)


def pin(file, shop):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        with Project(root / "root", thrifty_environment(root)) as project:
            dns = ("stub_domains", "upstream_nameservers")
            project.configure({"shop": {key: value for key, value in shop.items() if key not in dns}})
            project.up()
            # So that a claim holds a value that it has displaced.
            project.kubernetes("shop", "PATCH", _KUBE_DNS, {"data": {"upstreamNameservers": '["10.1.1.1"]'}})
            project.configure({"shop": shop})
            project.up()
            export = project.pulumi("stack", "export", "--show-secrets").json()
            addresses = _addresses(project)
        for resource in export["deployment"]["resources"]:
            for place_in_the_program in ("sourcePosition", "stackTrace"):
                resource.pop(place_in_the_program, None)
        cloud = json.loads((root / "root/sandbox/cloud.json").read_text())
    text = json.dumps({"clusters": {"shop": shop}, "export": export, "cloud": cloud}, indent=1, sort_keys=True)
    for name, address in addresses.items():
        text = text.replace(address, f"<{name} address>")
    file.write_text(text + "\n")


def restore(file, make_project, scratch):
    pinned = json.loads(file.read_text())
    (scratch / "sandbox").mkdir(parents=True)
    (scratch / "sandbox/sandbox.lock").touch()
    (scratch / "sandbox/cloud.json").write_text(json.dumps(pinned["cloud"]))
    project = make_project(scratch)
    project.configure(pinned["clusters"])
    export = json.dumps(pinned["export"])
    for name, address in _addresses(project).items():
        export = export.replace(f"<{name} address>", address)
    project.pulumi("stack", "import", input=export)
    return project


if __name__ == "__main__":
    for ending, cluster in CLUSTERS.items():
        pin(FOLDER / f"{sys.argv[1]}{ending}.json", cluster)
