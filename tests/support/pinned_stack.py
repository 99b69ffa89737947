"""Stacks that earlier code made, kept with the sandbox's cloud as it was then.

When the stored format gains something, add it to STACKS, and make fixtures under a new name:

    PYTHONPATH=tests .venv/bin/python -m support.pinned_stack format-N
"""

import argparse
import dataclasses
import json
import re
import sys
import tempfile
from pathlib import Path

from steady_gke.stored.kinds import KINDS
from support.outcomes import program
from support.project import REPOSITORY, Project, thrifty_environment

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
_POOLS = [
    {"name": "work", "max_count": 3, "ignore_changes": ["min_count", "max_count"]},
    {"name": "fixed", "autoscaling": False, "rotation": "one"},
    {"name": "scarce", "machine_type": "c3-standard-4", "fallbacks": [{"machine_type": "n2-standard-4"}]},
]
_BY_HAND = {
    "service_account_name": "shop-nodes",
    "upstream_nameservers": ["10.9.0.3"],
    "workload_identities": [{"name": "reports", "direct_grants": True, "roles": ["roles/bigquery.jobUser"]}],
    "fleet_membership": {},
    "asm": {"enable_cni": True, "inject_namespaces": ["shop"]},
    "gcp_provider": {"billing_project": "acme-demo"},
}
_PROGRAM = """
import pulumi_gcp as gcp
from steady_gke import WorkloadIdentity

own = gcp.Provider("own", user_project_override=True, billing_project="acme-demo", default_labels={"team": "shop"})
opts = pulumi.ResourceOptions(providers=[own])
shop = Cluster("shop", BASE | {"node_pools": [], "upgrade_nodes": True}, opts)
NodePool("lone", {"cluster": shop, "fallbacks": [{"spot": True}], "ignore_changes": ["labels"]}, opts)
WorkloadIdentity("orders-api", {"cluster": shop, "roles": ["roles/pubsub.subscriber"]}, opts)
"""
_NEW_INPUTS = {"node_pools": _POOLS, "ignore_changes": ["cluster_resource_labels"], "upgrade_nodes": True}
# By the ending of the file's name. Each has kinds of resource, or properties, that the others lack.
STACKS = {
    "": {"clusters": {"shop": SHOP | _NEW_INPUTS}},
    "-by-hand": {"clusters": {"shop": _BY_HAND}},
    "-program": {"clusters": {}, "program": program(_PROGRAM)},
}
# Together, the stacks must store each of these keys with a value.
_KEYS = ("fallbacks", "fallback", "ignoreChanges", "upgrade_nodes", "inherits", "billingProject", "displaced")
_KUBE_DNS = "/api/v1/namespaces/kube-system/configmaps/kube-dns"


def _addresses(project):
    """Every sandbox draws its own ports and CA."""
    (view,) = project.cloud.kubernetes_view().values()
    return dataclasses.asdict(view.endpoints)


def _declare(project, stack):
    project.configure(stack["clusters"])
    if "program" in stack:
        project.program(stack["program"])


def _pinned(stack):
    """Creates the stack, and returns the text of its fixture."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        with Project(root / "root", thrifty_environment(root)) as project:
            project.cloud.add_fault("stockout:on=pool,machine_type=c3")
            if shop := stack["clusters"].get("shop"):
                dns = ("stub_domains", "upstream_nameservers")
                project.configure({"shop": {key: value for key, value in shop.items() if key not in dns}})
                project.up()
                # So that a claim holds a value that it has displaced.
                project.kubernetes("shop", "PATCH", _KUBE_DNS, {"data": {"upstreamNameservers": '["10.1.1.1"]'}})
            _declare(project, stack)
            project.up()
            project.cloud.clear_faults()
            export = project.pulumi("stack", "export", "--show-secrets").json()
            addresses = _addresses(project)
        for resource in export["deployment"]["resources"]:
            for place_in_the_program in ("sourcePosition", "stackTrace"):
                resource.pop(place_in_the_program, None)
        cloud = json.loads((root / "root/sandbox/cloud.json").read_text())
    text = json.dumps(stack | {"export": export, "cloud": cloud}, indent=1, sort_keys=True)
    for name, address in addresses.items():
        text = text.replace(address, f"<{name} address>")
    private = (scratch, str(REPOSITORY), sys.prefix, sys.base_prefix, f"{Path.home()}/", "PRIVATE KEY")
    assert not [each for each in private if each in text]
    return text + "\n"


def pin(name):
    """Writes the fixtures of a format: all of them, or none."""
    if existing := sorted(file.name for file in FOLDER.glob(f"{name}*.json")):
        sys.exit(f"Fixtures are never replaced, and these exist: {', '.join(existing)}. Name a new format.")
    texts = {ending: _pinned(stack) for ending, stack in STACKS.items()}
    stored = json.dumps([json.loads(text)["export"] for text in texts.values()])
    missing = [kind.name for kind in KINDS.values() if f'"type": "{kind.token}"' not in stored]
    missing += [key for key in _KEYS if not re.search(rf'"{key}": (?!null|false|""|\[]|{{}})', stored)]
    if missing:
        sys.exit(f"No stack holds {', '.join(missing)}. Add that to STACKS.")
    for ending, text in texts.items():
        (FOLDER / f"{name}{ending}.json").write_text(text)


def restore(file, make_project, scratch):
    pinned = json.loads(file.read_text())
    (scratch / "sandbox").mkdir(parents=True)
    (scratch / "sandbox/sandbox.lock").touch()
    (scratch / "sandbox/cloud.json").write_text(json.dumps(pinned["cloud"]))
    project = make_project(scratch)
    _declare(project, pinned)
    export = json.dumps(pinned["export"])
    for name, address in _addresses(project).items():
        export = export.replace(f"<{name} address>", address)
    project.pulumi("stack", "import", input=export)
    return project


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Adds the fixtures of a new stored format.")
    parser.add_argument("name", help="such as format-2")
    pin(parser.parse_args().name)
