"""The Cluster component."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pulumi

from steady_gke.asm import Asm, ClusterMesh
from steady_gke.data import Json
from steady_gke.desired.default_labels import read_default_labels, with_default_labels
from steady_gke.desired.pools import creation_order
from steady_gke.fleet_membership import ClusterMembership, FleetMembership
from steady_gke.inputs import ClusterArgs
from steady_gke.inputs.config.blanks import split_blanks
from steady_gke.node_pool import ClusterPool, NodePool, PoolSetting
from steady_gke.resources import accounts, firewalls, in_cluster, properties, upgradable
from steady_gke.resources.attachment import Attached, AttachmentKind, ready_resources
from steady_gke.resources.context import ComponentContext
from steady_gke.resources.declaration import Declaration
from steady_gke.resources.deferred import Arguments, combine
from steady_gke.resources.dynamic import Access, ClusterClaim, ControlPlane, Preflight, Ready
from steady_gke.resources.former_names import former_names
from steady_gke.resources.gcp_provider import GCP, Resolved
from steady_gke.resources.outputs import ClusterOutputs, cluster_outputs
from steady_gke.resources.own_provider import with_own_provider
from steady_gke.resources.placement import Placement
from steady_gke.resources.plan import Planned
from steady_gke.resources.plugins import kubernetes
from steady_gke.resources.program import DeclaredCluster, program
from steady_gke.rules import CLUSTER
from steady_gke.stored import properties as stored
from steady_gke.stored.digests import claim_inputs
from steady_gke.stored.ownership import ControlPlaneInputs
from steady_gke.workload_identity import ClusterIdentity, WorkloadIdentity

_TYPE = "steady-gke:index:Cluster"
# In the order of declaration. Each can find the earlier ones in `handle.attached`.
_ATTACHMENTS = (
    AttachmentKind("workload_identities", "workload_identities", ClusterIdentity, keyed_by="name"),
    AttachmentKind("fleet_membership", "membership", ClusterMembership),
    AttachmentKind("asm", "asm", ClusterMesh),
)


class Cluster(pulumi.ComponentResource, ClusterOutputs):
    """A GKE cluster with its node pools and its node service account, from the inputs of the Terraform module.

    The module's outputs are attributes. They resolve only once the cluster works.
    """

    node_pools: dict[str, NodePool]
    """The pools, by their name in the inputs."""
    workload_identities: dict[str, WorkloadIdentity]
    """The identities, by name."""
    membership: FleetMembership | None
    """What the input `fleet_membership` declares."""
    asm: Asm | None
    """What the input `asm` declares."""
    outputs: dict[str, pulumi.Output[Any]]
    """The outputs of this variant of the module, `kubeconfig`, and those of what is attached, by name."""

    def __init__(self, resource_name: str, args: ClusterArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        stack = pulumi.get_stack()
        given, blanks = split_blanks(args, resource_name)
        read = partial(Planned.read, path=resource_name, stack=stack)
        declaration = Declaration(self, _TYPE, resource_name, {"name": resource_name, **given}, opts, ClusterArgs, read)
        self._args, opts = Arguments(declaration.args, read), declaration.opts
        now = self._args.now
        if former := now.settings.get("renamed_from"):
            opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(aliases=[pulumi.Alias(name=former)]))
        opts = with_own_provider(resource_name, now.settings["gcp_provider"], opts)
        self._former_names = former_names(resource_name, opts)
        self._blanks = replace(blanks, unnamed=blanks.unnamed or bool(self._former_names and "name" not in given))
        declaration.register(opts)
        self._args.get(lambda planned: properties.announce_warnings(planned.settings, self))

        self._unit, cluster_ref = program().work_graph.add(), self._args.get(lambda planned: planned.cluster_ref)
        self._context = ComponentContext.of(self, resource_name, opts, cluster_ref, now.plan.timeouts, self._unit)
        program().clusters.append(now.cluster_ref)
        # With the cloud's name in theirs, a new name gives new children, and the old go only once those are ready.
        self._prefix = f"{resource_name}/{now.plan.ref.name}"
        self._policy = self._args.get(lambda planned: planned.policy(now))
        self._protected = now.settings["deletion_protection"] or None

        defaults = combine(self._default_labels, self._context.caller.resolved)
        self._body = combine(with_default_labels, self._args.get(lambda planned: planned.body), defaults)
        self._lone_pools: list[Json] = []
        self._claim, self._control_plane = self._declare_control_plane()
        mark: pulumi.Output[str] = self._control_plane.id.apply(lambda _: self._claim.id)
        declared = DeclaredCluster(
            now.cluster_ref, cluster_ref, mark, bool(self._protected or self._protect), self._args, self._lone_pools
        )
        program().declared_clusters.append(declared)
        self._access = self._declare_access()
        rules = firewalls.firewall_rules(
            self._context, self._args, self._prefix, self._control_plane.id, self._claim.id
        )
        pools = self._declare_pools([rules["intra_egress"]] if "intra_egress" in rules else [])
        self.node_pools = dict(pools)
        self._changes = [self._control_plane.converged, *(pools[name].resource.converged for name in sorted(pools))]
        handle = self._handle(list(pools.values()))
        attachments, attached_outputs = self._attach(handle)
        attached = [resource for each in attachments for resource in ready_resources(each)]
        units = [each.unit for each in attachments if each.unit is not None]
        last = self._context.in_unit(program().work_graph.add([*handle.units, *units]))
        contents = [*attached, *in_cluster.config_maps(last, self._args, handle)]

        self._ready = Ready(
            last,
            self._prefix,
            {
                "cluster_id": self._control_plane.id,
                "policy": self._policy,
                "mark": self._claim.id,
                # With what is attached, so that a removal which failed and was then taken back is checked.
                "after": [*self._changes, *(each.urn for each in attached)],
            },
            last=True,
            opts=self._context.options(self._access, *rules.values(), *contents, protect=self._protected),
        )
        live_pools = {name: pool.resource.live for name, pool in pools.items()}
        self.outputs = cluster_outputs(self._args, self._ready, self._access, live_pools)
        self._placement = Placement(declared, self.outputs["name"], self.get_provider(GCP))
        self.outputs = declaration.with_secret_outputs(self.outputs | attached_outputs)
        self.set_attributes(self.outputs)
        self.register_outputs({"cluster_id": self.cluster_id})

    def _default_labels(self, provider: Resolved) -> Json | str:
        labels, warnings = read_default_labels(provider.default_labels)
        if labels and self._args.now.settings["adopt"]:
            # An adoption refuses a cluster that differs from what is wanted.
            labels, warnings = {}, ["The cluster gets the labels of gcp:defaultLabels once `adopt` is removed."]
        for warning in warnings:
            pulumi.log.warn(warning, self)
        return labels

    def _declare_preflight(self) -> Preflight:
        """Its name lacks the cluster's, so that it sees a new one. Earlier releases named it like the others."""
        name, args, blanks = self._context.name, self._args, self._blanks
        names = (name, *self._former_names)
        return properties.preflight(
            self._context,
            name,
            combine(
                lambda planned, body: (
                    body,
                    planned.pool_bodies,
                    properties.fallback_bodies(planned.plan.pools.values()),
                ),
                args.later,
                self._body,
            ),
            self._policy,
            following=[pool.name for pool in args.now.plan.pools.values() if pool.upgrade_to],
            has_outputs=args.has_outputs,
            written=(args.now.settings, blanks),
            former_names=[self._prefix, *(f"{each}/{each}" for each in names)],
            unnamed=names if blanks.unnamed or blanks.entry or "name" in blanks.inputs else (),
        )

    def _declare_control_plane(self) -> tuple[ClusterClaim, ControlPlane]:
        context, args = self._context, self._args
        preflight = self._declare_preflight()
        account = accounts.node_account(context, args, preflight)
        # The claim deletes a partly created cluster, so whatever the cluster needs must be deleted after it.
        needs = [preflight, *(account.resources if account else ()), *accounts.fleet_agent(context, args, preflight)]
        remove_bootstrap_pool = args.now.plan.remove_bootstrap_pool
        claimed = self._body.apply(lambda body: claim_inputs(CLUSTER, body, remove_bootstrap_pool))
        claim = ClusterClaim(
            context,
            self._prefix,
            {"policy": self._policy, "digest": claimed["digest"], "manages": claimed["manages"]},
            this_run={
                "makes_account": account.email if account else "",
                "borrowed": accounts.borrowed_accounts(args),
            },
            opts=context.options(*needs),
        )
        control_plane = ControlPlane(
            context,
            self._prefix,
            ControlPlaneInputs(
                policy=self._policy,
                mark=claim.id,
                revision=claim.revision,
                released=claim.released,
                body=self._body,
                remove_bootstrap_pool=remove_bootstrap_pool,
                deletion_protection=bool(self._protected),
                contents=args.get(lambda planned: planned.contents_digest),
            ),
            last=True,
            this_run={"secret": args.later.is_secret(), "upgradable": upgradable.of_cluster(args, self._lone_pools)},
            opts=context.options(claim, *needs, protect=self._protected),
        )
        return claim, control_plane

    def _declare_access(self) -> Access:
        inputs: stored.AccessInputs = {
            "cluster_id": self._control_plane.id,
            "endpoint": self._policy["endpoint"],
            "proxy": self._policy["proxy"],
            "switches": self._args.get(lambda planned: planned.address_switches),
        }
        return Access(
            self._context,
            self._prefix,
            inputs,
        )

    def _declare_pools(self, after: Sequence[pulumi.Resource]) -> dict[str, ClusterPool]:
        plan = self._args.now.plan
        pools: dict[str, ClusterPool] = {}
        for name, earlier in creation_order(plan.pools, bootstrap_stays=not plan.remove_bootstrap_pool).items():
            pools[name] = self._declare_pool(name, after, [pools[each] for each in earlier])
        return pools

    def _declare_pool(self, name: str, after: Sequence[pulumi.Resource], pools: Sequence[ClusterPool]) -> ClusterPool:
        setting = PoolSetting(
            self._policy,
            self._control_plane.id,
            [*after, *(pool.resource for pool in pools)],
            self._claim.id,
            self._args.get(lambda planned: _sorted(planned.body.get("locations"))),
        )
        plan = self._args.get(lambda planned: planned.plan.pools[name])
        now, unit = (
            self._args.now.plan.pools[name],
            program().work_graph.add([self._unit, *(pool.unit for pool in pools)]),
        )
        return ClusterPool(self._context, f"{self._prefix}/{name}", now, plan, setting, unit)

    def _handle(self, pools: Sequence[ClusterPool]) -> in_cluster.ClusterHandle:
        """Returns the attachments' view of the cluster. An in-place update changes nothing in it."""
        reach = self._policy.apply(
            lambda all_: stored.StoredPolicy(
                readiness=all_["readiness"], endpoint=all_["endpoint"], proxy=all_["proxy"]
            )
        )
        return in_cluster.ClusterHandle(
            self._context,
            self._prefix,
            self._control_plane.id,
            reach,
            after=[self._control_plane, *(pool.resource for pool in pools)],
            units=[self._unit, *(pool.unit for pool in pools)],
            own=in_cluster.OwnCluster(self._claim.id, self._access),
        )

    def _attach(self, handle: in_cluster.ClusterHandle) -> tuple[list[Attached], dict[str, pulumi.Output[Any]]]:
        """Declares the attachments and sets their attributes. Returns their components, and their outputs by name."""
        components: list[Attached] = []
        outputs = {}
        for kind in _ATTACHMENTS:
            declared = kind.declare_all(handle, self._args)
            setattr(self, kind.attribute, handle.attached.setdefault(kind.attribute, kind.shape(declared)))
            components += declared.values()
            if declared:
                values = kind.shape({key: each.outputs for key, each in declared.items()})
                outputs[kind.attribute] = pulumi.Output.from_input(values)
        return components, outputs

    @cached_property
    def kubernetes_provider(self) -> "kubernetes.Provider":
        """A provider for your own resources. It reaches only this cluster, once ready, as the cluster's identity."""
        return in_cluster.kubernetes_provider(self._context, f"{self._prefix}/workloads", self._access, self._ready)


def _sorted(zones: Any) -> Any:
    return sorted(zones) if isinstance(zones, list) else zones
