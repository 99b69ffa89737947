"""Writes docs/inputs.md from the inputs' declarations and the tables of update rules.

python tools/input_reference.py [--check]
"""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from steady_gke.desired.outputs import OUTPUTS, SENSITIVE
from steady_gke.inputs import ClusterArgs, PoolArgs, variants
from steady_gke.inputs.parsing.schema import Shape, fields_of
from steady_gke.inputs.reference import constraints, docs_of, topics_of
from steady_gke.inputs.topics.nodes import PER_POOL, LonePoolArgs
from steady_gke.inputs.topics.pool import FallbackArgs
from steady_gke.rules import CLUSTER, POOL, Effect

PAGE = Path(__file__).parents[1] / "docs" / "inputs.md"
INTRODUCTION = """\
# Inputs and outputs

<!-- Written by tools/input_reference.py. Edit the declarations in steady_gke/inputs/topics, then run it. -->

The names and defaults are those of `terraform-google-modules/kubernetes-engine` 44.2.0, plus a few of steady-gke's own.
[Configuration](configuration.md) says where to write them, and
[Differences](differences.md) where the result departs from the module.

- **Type.** *Plain* marks an input that cannot be a Pulumi Output, because it decides which resources exist
  or how they are run.
- **Variants.** The values of `module` that take the input. *Standard* is all but Autopilot;
  *private* and *beta* include safer.
- **Change.** What an edit does to a running cluster: *in place*; *rolls nodes* (GKE recreates the nodes of a pool);
  *rotates the pool* (see the pool key `replacement`); or *replaces the cluster*, which `deletion_protection` refuses.
  Where several are listed, it depends on the value, and `pulumi preview` tells which.
"""
# What a change does, for the inputs whose effect the rule tables do not tell.
BESIDE_THE_RULES = {
    "nothing in the cloud": "deletion_protection timeouts readiness adopt recreate_failed preflight "
    "renamed_from imports kubernetes_endpoint kubernetes_proxy_url deploy_using_private_endpoint replacement "
    "max_drain_parallelism fallback_after gcp_provider accept_upgrade_risks",
    "rolls nodes": "upgrade_nodes",
    "for [the one in use](fallbacks.md#edits), that of its keys": "fallbacks",
    "create only": "initial_node_count workload_identity_after_create name_suffix",
    "firewall rules": "add_cluster_firewall_rules add_master_webhook_firewall_rules add_shadow_firewall_rules "
    "firewall_inbound_ports firewall_priority shadow_firewall_rules_priority shadow_firewall_rules_log_config "
    "firewall_descriptions",
    "config map": "stub_domains upstream_nameservers configure_ip_masq non_masquerade_cidrs ip_masq_resync_interval "
    "ip_masq_link_local",
    "IAM": "grant_registry_access registry_project_ids monitoring_metric_writer_role fleet_project_grant_service_agent "
    "service_account_roles service_account_display_name service_account_description",
    "adds, changes or removes pools": "node_pools windows_node_pools",
    "deletes the bootstrap pool": "remove_default_node_pool",
    "that of the fields concerned": "module overrides inherit",
    "a name taken off the list: that of its input": "ignore_changes",
    "that of `image_type`": "windows",
    "that component's": "workload_identities fleet_membership asm",
    Effect.REPLACES_CLUSTER.text: "name project_id region regional",
    "[some edits are refused](changes.md#changes-that-are-refused)": "cluster_dns_provider cluster_dns_scope "
    "cluster_dns_domain additive_vpc_scope_dns_domain",
    "a zonal cluster's first zone replaces it": "zones",
    Effect.ROTATES_POOL.text: "rotation built_ins",
}
INHERITED = {"service_account", "node_metadata", "sandbox_enabled", "boot_disk_kms_key", "logging_variant"}
ANOTHER_POOL = "creates another pool and deletes this one"
TYPE_NAMES = {"whole": "integer", "choice": "text", "any": "anything"}


def change_of(name: str, *, in_pool: bool) -> str:
    if in_pool and name in ("name", "cluster", "project_id", "location", "cluster_name"):
        return ANOTHER_POOL
    beside = [text for text, names in BESIDE_THE_RULES.items() if name in names.split()]
    if Effect.REPLACES_CLUSTER.text in beside:
        return Effect.REPLACES_CLUSTER.text
    names = {name, *(cluster_name for cluster_name, key in PER_POOL.items() if key == name and in_pool)}
    # A pool key may share its name with a cluster input that does not reach the pools.
    reaches_pools = in_pool or name not in fields_of(PoolArgs) or name in INHERITED
    rules = [*(() if in_pool else CLUSTER.rules), *(POOL.rules if reaches_pools else ())]
    rules = [rule for rule in rules if names & set(rule.inputs) and not rule.create_only and name != "overrides"]
    effects = [effect.text for effect in sorted({rule.effect for rule in rules})]
    costlier = {rule.off_effect for rule in rules if rule.off_effect} - {rule.effect for rule in rules}
    undoing = [f"turning it off {effect.text}" for effect in sorted(costlier)]
    texts = dict.fromkeys([*beside, *effects, *undoing])
    if not texts:
        raise SystemExit(f"No rule names the input {name}. Add it to a rule, or to BESIDE_THE_RULES.")
    return "; ".join(texts)


def type_of(shape: Shape) -> str:
    if shape is fields_of(LonePoolArgs)["cluster"]:
        return "[`Cluster`](components.md)"
    if shape.args is PoolArgs:
        return "[pool](#pool-keys)"
    if shape.args is FallbackArgs:
        return "[fallback](fallbacks.md)"
    text = f"{shape.kind} of {type_of(shape.parts[-1])}" if shape.parts else TYPE_NAMES.get(shape.kind, shape.kind)
    return f"{text}, or {shape.packed.what}" if shape.packed else text


def default_of(shape: Shape) -> str:
    if shape.required:
        return "required"
    others = (f"{variants.describe(group)}: `{json.dumps(value)}`" for group, value in shape.spec.differs.items())
    return "; ".join([f"`{json.dumps(shape.default())}`", *others])


def meaning_of(shape: Shape, doc: str) -> str:
    rules = "; ".join(constraints(shape))
    return f"{doc} *Takes:* {rules}." if rules else doc


def object_keys(prefix: str, shape: Shape) -> Iterator[tuple[str, Shape, str]]:
    if shape.parts:
        yield from object_keys(prefix + ("[]" if shape.kind == "list" else ".KEY"), shape.parts[-1])
    elif shape.args and shape.args not in (PoolArgs, FallbackArgs):
        for key, part in shape.fields.items():
            yield f"{prefix}.{key}", part, docs_of(shape.args)[key]
            yield from object_keys(f"{prefix}.{key}", part)


def table(*rows: tuple[str, ...]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]]) + "\n"


def section(topic: type, *, in_pool: bool) -> str:
    rows = []
    for name, shape in fields_of(topic).items():
        takers = variants.describe(shape.spec.only)
        kind = type_of(shape) + ("" if shape.may_be_output else " (plain)")
        change = change_of(name, in_pool=in_pool)
        rows.append((f"`{name}`", kind, default_of(shape), takers, change, meaning_of(shape, docs_of(topic)[name])))
        for path, part, doc in object_keys(name, shape):
            rows.append((f"`{path}`", type_of(part), default_of(part), "", "", meaning_of(part, doc)))
    return table(("Input", "Type", "Default", "Variants", "Change", "Meaning"), *rows)


def outputs(known: Mapping[str, tuple[frozenset[str], str]]) -> str:
    rows = (
        (f"`{name}`", variants.describe(takers), text + (" A secret." if name in SENSITIVE else ""))
        for name, (takers, text) in known.items()
    )
    return table(("Output", "Variants", "Meaning"), *rows)


def page() -> str:
    parts = [INTRODUCTION, "## Cluster\n"]
    parts += [f"### {topic.__doc__}\n\n{section(topic, in_pool=False)}" for topic in topics_of(ClusterArgs)]
    parts.append("## Pool keys\n\nThe keys of an entry of `node_pools` or `windows_node_pools`, and of a `NodePool`.\n")
    parts += [f"### {topic.__doc__}\n\n{section(topic, in_pool=True)}" for topic in topics_of(PoolArgs)]
    parts.append(
        f"## {LonePoolArgs.__doc__}\n\nIt takes the pool keys, the inputs under "
        f"[Waiting and recovery](#waiting-and-recovery), and these.\n\n{section(LonePoolArgs, in_pool=True)}"
    )
    parts.append(f"## Outputs\n\n{outputs(OUTPUTS)}")
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes docs/inputs.md.")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is stale")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/inputs.md is stale. Run: python tools/input_reference.py")


if __name__ == "__main__":
    main()
