"""From stored properties to what the reconcilers take. Each key is spelt out, so a dataclass may rename its fields."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from steady_gke.data import ClusterRef, Json
from steady_gke.reconcile.core.requirements import Requirements
from steady_gke.reconcile.core.specs import (
    DEFAULT_DRAIN_PARALLELISM,
    Choice,
    ClusterSpec,
    Policy,
    PoolRemoval,
    PoolSpec,
)
from steady_gke.reconcile.fleet.membership import MembershipSpec
from steady_gke.reconcile.fleet.mesh import MeshSpec
from steady_gke.reconcile.iam.workload_identity import Identity
from steady_gke.reconcile.in_cluster import ObjectSpec
from steady_gke.stored import properties as p
from steady_gke.stored.cluster_ref import cluster_ref as cluster_ref


def ref_of(props: p.CommonProps) -> ClusterRef:
    return cluster_ref(props["cluster"])


def policy_of(props: Mapping[str, Any]) -> Policy:
    """Returns the resource's policy. What is missing, or unknown in a preview, has its default."""
    stored: p.StoredPolicy = props["policy"] if isinstance(props.get("policy"), dict) else {}
    return Policy(
        readiness=stored.get("readiness", "auto"),
        endpoint=stored.get("endpoint", "auto"),
        proxy=stored.get("proxy"),
        needs_api=stored.get("needs_api", False),
        adopt=stored.get("adopt", False),
        recreate_failed=stored.get("recreate_failed"),
        preflight=stored.get("preflight", True),
        accepted_upgrade=stored.get("accepted_upgrade"),
        identity_after_create=stored.get("identity_after_create", False),
        new_accounts=tuple(stored.get("new_accounts", ())),
        upgrade_nodes=stored.get("upgrade_nodes", False),
    )


def cluster_spec(
    props: p.ControlPlaneProps, fields_to_reset: frozenset[str] = frozenset(), olds: p.ControlPlaneProps | None = None
) -> ClusterSpec:
    """Returns the wanted cluster. `olds` is the resource as state has it, if it does."""
    spec = ClusterSpec(
        ref=ref_of(props),
        mark=props["mark"],
        body=props["body"],
        fields_to_reset=fields_to_reset.union(olds.get("not_reset", ()) if olds else ()),
        remove_bootstrap_pool=props["remove_bootstrap_pool"] is True,
        policy=policy_of(props),
        edited=props["revision"] != 1,
    )
    if olds is None:
        return spec
    return replace(spec, recorded=olds["gke_id"], recorded_body=olds["body"], adopting=bool(olds.get("adopting")))


def pool_body(props: p.PoolProps | p.StoredFallback) -> Json:
    """Returns the wanted API object, without a size that the user did not write."""
    body: Json = props["body"]
    if props.get("keeps_size") is not True or not isinstance(body, dict):
        return body
    return {key: value for key, value in body.items() if key != "nodeCount"}


def choices_of(props: p.PoolProps) -> tuple[Choice, ...]:
    """Returns the first choice and the fallbacks; nothing for a pool without fallbacks."""
    fallbacks = props.get("fallbacks")
    if not (fallbacks and isinstance(fallbacks, list)):
        return ()
    return (Choice("", pool_body(props)), *(Choice(each["key"], pool_body(each)) for each in fallbacks))


def applied_body(props: p.PoolProps) -> Json:
    """Returns the wanted API object of the choice that the pool in state runs on."""
    fallback = props["live"].get("fallback")
    return pool_body(props) if fallback is None else choices_of(props)[int(fallback) + 1].body


def pool_spec(
    props: p.PoolProps, fields_to_reset: frozenset[str] = frozenset(), olds: p.PoolProps | None = None
) -> PoolSpec:
    """Returns the wanted pool. `olds` is the resource as state has it, if it does."""
    return PoolSpec(
        ref=ref_of(props),
        name=props["pool"]["name"],
        cloud_name=props["pool"]["cloud_name"],
        mark=props["mark"],
        body=pool_body(props),
        fields_to_reset=fields_to_reset,
        rotation=props["rotation"],
        replacement=props["replacement"],
        policy=policy_of(props),
        recorded=olds["live"] if olds else {},
        recorded_body=applied_body(olds) if olds else {},
        recorded_rotation=olds["rotation"] if olds else "",
        edited=props["revision"] != 1,
        cluster_mark=props.get("cluster_mark"),
        renamed_from=props.get("renamed_from") or "",
        drain_parallelism=props.get("max_drain_parallelism") or DEFAULT_DRAIN_PARALLELISM,
        choices=choices_of(props),
        fallback_after=props.get("fallback_after") or 0,
        # An adoption changes nothing but marks. The run after it shows the upgrade.
        upgrade_nodes=bool(props.get("upgrade_to") and (olds or not policy_of(props).adopt)),
        recorded_keys=tuple(each.key for each in choices_of(olds)) if olds else (),
    )


def claimed_pool_removal(props: p.PoolClaimProps | p.PoolProps, mark: str) -> PoolRemoval:
    """Returns the removal of what was created with `mark`."""
    return PoolRemoval(
        ref=ref_of(props),
        name=props["pool"]["name"],
        cloud_name=props["pool"]["cloud_name"],
        mark=mark,
        policy=policy_of(props),
        cluster_mark=props.get("cluster_mark"),
        gke_id=props["cluster_id"].partition("#")[2],
        cluster_in_stack=props.get("cluster_in_stack") is True,
    )


def pool_removal(props: p.PoolProps) -> PoolRemoval:
    """Returns the removal of the pool that state lists."""
    return replace(
        claimed_pool_removal(props, props["mark"]),
        recorded=props["live"]["name"],
        drain_parallelism=props.get("max_drain_parallelism") or DEFAULT_DRAIN_PARALLELISM,
    )


def object_spec(props: p.ObjectClaimProps) -> ObjectSpec:
    return ObjectSpec(
        ref=ref_of(props),
        path=props["path"],
        owned=props["owned"],
        fields=props["fields"],
        cluster_mark=props.get("cluster_mark") or "",
        policy=policy_of(props),
    )


def requirements_of(stored: p.StoredRequirements) -> Requirements:
    return Requirements(mesh=stored.get("mesh", False), ignore_pools=stored.get("ignore_pools", ()))


def identity_of(props: p.IdentityReadyProps) -> Identity:
    stored = props["identity"]
    return Identity(
        namespace=stored["namespace"],
        name=stored["name"],
        email=stored.get("email"),
        verify=stored["verify"],
        ignore_pools=tuple(stored["ignore_pools"]),
    )


def membership_spec(props: p.MembershipClaimProps) -> MembershipSpec:
    return MembershipSpec(
        location=props["membership"]["location"],
        name=props["membership"]["name"],
        register=props["manner"]["register"],
        reuse=props["manner"]["reuse"],
        adopt=policy_of(props).adopt,
    )


def mesh_spec(props: p.MeshClaimProps, channel: str | None = None) -> MeshSpec:
    """Returns the wanted mesh. Only the Mesh has a `channel`; its claim does not."""
    return MeshSpec(
        management=props.get("management"),
        channel=channel,
        make_feature=props["make_feature"],
        policy=policy_of(props),
    )
