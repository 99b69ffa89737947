"""Reaching a cluster's Kubernetes API, and writing objects there through pulumi-kubernetes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pulumi

from steady_gke.clients.kubeconfig import exported_kubeconfig, provider_kubeconfig, token_command
from steady_gke.clients.kubernetes import Route
from steady_gke.data import APPLY_ANNOTATIONS, MARK_LABEL, UNKNOWN, Json
from steady_gke.desired.attached import KubernetesObject, Need, format_or_unknown, object_path
from steady_gke.errors import InvalidInput, Problem
from steady_gke.resources.context import Child, ComponentContext
from steady_gke.resources.deferred import Arguments, explained, unknown
from steady_gke.resources.dynamic import Access
from steady_gke.resources.gcp_provider import Resolved
from steady_gke.resources.naming import Naming
from steady_gke.resources.plan import Planned
from steady_gke.resources.plugins import kubernetes
from steady_gke.resources.traced import Traced
from steady_gke.stored import properties as stored
from steady_gke.stored.cluster_ref import cluster_ref

_KEYED = ("data", "labels", "annotations")


class ObjectClaim(Child[stored.ObjectClaimInputs], module="steady-gke", name="ObjectClaim"):
    provider_class = "objects:ObjectClaimProvider"
    mark: pulumi.Output[str]
    adopted: pulumi.Output[bool]


def route_of(route: Json | None) -> Route:
    """A route that was not reported is blank, like any other missing field. An empty one was looked for in vain."""
    if route is None:
        return Route("", None, None)
    if not route:
        with explained():
            raise InvalidInput([Problem("kubernetes_endpoint", "names an endpoint that the cluster does not have.")])
    return Route(route["server"], route.get("ca"), route.get("proxy"))


def kubectl_kubeconfig(access: Access) -> pulumi.Output[str]:
    both = pulumi.Output.all(access.cluster, access.route)
    return pulumi.Output.secret(
        both.apply(lambda found: exported_kubeconfig(cluster_ref(found[0]), route_of(found[1])))
    )


def _without_dependencies(output: pulumi.Output[str]) -> pulumi.Output[str]:
    return pulumi.Output(set(), output.future(with_unknowns=True), output.is_known(), output.is_secret())  # type: ignore[arg-type]


def kubernetes_provider(
    context: ComponentContext, name: str, access: Access, *after: pulumi.Resource, linked: bool = True, **settings: Any
) -> "kubernetes.Provider":
    """Declares a provider that reaches this cluster only, as the same identity as the rest of the component.

    If it is `linked`, the engine knows that its inputs come from `access`, and so deletes all its resources before a
    cluster that is replaced. But it also closes the provider while it plans a `destroy --target`, which then fails.
    """

    def build(cluster: stored.StoredClusterRef, route: Json | None, caller: Resolved) -> pulumi.Input[str]:
        if route is None or not caller.is_known or caller.is_ahead_of_state():
            return unknown()
        with explained():
            return provider_kubeconfig(cluster_ref(cluster), route_of(route), caller.connection, token_command())

    def identify(cluster: Json, id_: str) -> str:
        return format_or_unknown("{}/{}/{}/{}", cluster["project"], cluster["location"], cluster["name"], id_)

    access.has_provider = True
    kubeconfig = pulumi.Output.all(access.cluster, access.route, context.caller.resolved).apply(
        lambda found: build(*found)
    )
    identifier = pulumi.Output.all(context.cluster_ref, access.id).apply(lambda found: identify(*found))
    return kubernetes.Provider(
        name,
        kubeconfig=kubeconfig if linked else _without_dependencies(kubeconfig),
        # Without it, any change to the kubeconfig would replace everything that the provider created.
        cluster_identifier=identifier if linked else _without_dependencies(identifier),
        **settings,
        opts=pulumi.ResourceOptions(parent=context.parent, depends_on=[access, *after]),
    )


@dataclass(frozen=True)
class OwnCluster:
    """The resources of a cluster that this component creates."""

    mark: pulumi.Output[str]
    access: Access


@dataclass
class ClusterHandle:
    """What an attachment needs to know of its cluster, and its way of writing Kubernetes objects there."""

    context: ComponentContext
    name: str
    cluster_id: pulumi.Input[str]
    """Unknown to the engine when the cluster is replaced, which is how the replacement reaches them."""
    reach: pulumi.Output[stored.StoredPolicy]
    """`readiness`, `endpoint` and `proxy`."""
    after: Sequence[pulumi.Resource] = ()
    units: Sequence[int] = ()
    own: OwnCluster | None = None
    independent: bool = False
    """Whether nothing in this run can change the cluster first."""
    attached: dict[str, Any] = field(default_factory=dict)
    """What the Cluster has attached so far, by its attribute."""

    @property
    def mark(self) -> pulumi.Output[str] | None:
        return self.own.mark if self.own else None

    def policy(self, *, adopt: bool = False, needs_api: bool = False) -> pulumi.Output[stored.StoredPolicy]:
        return self.reach.apply(lambda reach: reach | stored.StoredPolicy(adopt=adopt, needs_api=needs_api))

    @cached_property
    def access(self) -> Access:
        if self.own:
            return self.own.access
        endpoint, proxy = self.reach["endpoint"], self.reach["proxy"]
        inputs = stored.AccessInputs(cluster_id=self.cluster_id, endpoint=endpoint, proxy=proxy)
        return Access(self.context.in_unit(None), self.name, inputs)

    @cached_property
    def provider(self) -> "kubernetes.Provider":
        # Claims decide what may be overwritten, and the plugin's own refusal would stop the rerun after a kill.
        settings: Json = {
            "enable_server_side_apply": True,
            "upsert_existing_objects": True,
            "enable_config_map_mutable": True,
        }
        return kubernetes_provider(self.context, self.name, self.access, linked=False, **settings)

    def namespace(
        self, context: ComponentContext, naming: Naming, name: pulumi.Input[str], *after: pulumi.Resource
    ) -> pulumi.Resource:
        """Declares a namespace. It is created if absent and never deleted, which would delete whatever runs in it."""
        options = context.plugin_options(*after, aliases=naming.aliases, provider=self.provider, retain_on_delete=True)
        # A replacement of the cluster reaches it through this, as it reaches the other objects through their marks.
        tied = pulumi.Output.all(name, self.cluster_id).apply(lambda found: found[0])
        return kubernetes.core.v1.Namespace(naming.name, metadata={"name": tied}, opts=options)

    def write(
        self,
        context: ComponentContext,
        naming: Naming,
        now: KubernetesObject,
        later: pulumi.Output[KubernetesObject],
        *after: pulumi.Resource,
        adopt: bool,
    ) -> tuple[ObjectClaim, pulumi.CustomResource]:
        """Declares an object and its claim. `now` has the object's structure, and `later` its values."""
        inputs: stored.ObjectClaimInputs = {
            "cluster_id": self.cluster_id,
            "cluster_mark": self.mark,
            "policy": self.policy(adopt=adopt, needs_api=True),
            "path": later.apply(lambda wanted: wanted.path),
            "owned": now.owned,
            "fields": [[part, key] for part in _KEYED for key in sorted(now.content.get(part, ()))],
            "need": later.apply(lambda wanted: wanted.need and _stored_need(wanted.need)),
        }
        claim = ObjectClaim(context, naming.name, inputs, opts=context.options(*after, aliases=naming.aliases))

        content = later.apply(lambda wanted: wanted.content)
        fields: Json = {
            part: {key: content[part][key] for key in value} if part in _KEYED else content[part]
            for part, value in now.content.items()
        }
        metadata: Any = {
            "name": later.apply(lambda wanted: wanted.name),
            "namespace": later.apply(lambda wanted: wanted.namespace or None),
            "labels": fields.pop("labels", None),
            "annotations": {**fields.pop("annotations", {}), **APPLY_ANNOTATIONS, MARK_LABEL: claim.id},
        }
        options = context.plugin_options(
            aliases=naming.aliases,
            provider=self.provider,
            retain_on_delete=True,
            # The plugin keeps a copy of the inputs there, which the engine does not know for one.
            additional_secret_outputs=["__inputs"] if isinstance(later, Traced) else None,
            # A new claim means that the old one has deleted the object.
            replace_on_changes=[f'metadata.annotations["{MARK_LABEL}"]'],
        )
        return claim, _resource(now, naming.name, metadata=metadata, opts=options, **fields)


def _stored_need(need: Need) -> stored.StoredNeed:
    return {"path": need.path, "input": need.input, "advice": need.advice}


def _resource(wanted: KubernetesObject, name: str, **arguments: Any) -> pulumi.CustomResource:
    if wanted.kind == "ControlPlaneRevision":
        return kubernetes.apiextensions.CustomResource(name, "mesh.cloud.google.com/v1beta1", wanted.kind, **arguments)
    made: pulumi.CustomResource = getattr(kubernetes.core.v1, wanted.kind + ("" if wanted.owned else "Patch"))(
        name, **arguments
    )
    return made


def config_maps(context: ComponentContext, args: Arguments[Planned], handle: ClusterHandle) -> list[pulumi.Resource]:
    """Declares our keys of GKE's kube-dns ConfigMap, and the whole of ip-masq-agent."""

    def declare(name: str, attribute: str, inputs: set[str], *, owned: bool) -> pulumi.Resource:
        def wanted(planned: Planned) -> KubernetesObject:
            data: Json = getattr(planned.plan, attribute)
            data = dict.fromkeys(data, UNKNOWN) if planned.settings.unknown & inputs else data
            need = None if owned else Need(object_path("ConfigMap", "kube-system", name))
            return KubernetesObject("ConfigMap", "kube-system", name, {"data": data}, owned, need)

        now, later, adopt = wanted(args.now), args.get(wanted), args.now.settings["adopt"]
        return handle.write(context, Naming(f"{handle.name}/{name}"), now, later, *handle.after, adopt=adopt)[1]

    plan, made = args.now.plan, []
    if plan.kube_dns:
        made.append(declare("kube-dns", "kube_dns", {"stub_domains", "upstream_nameservers"}, owned=False))
    if plan.ip_masq:
        inputs = {"non_masquerade_cidrs", "ip_masq_resync_interval", "ip_masq_link_local"}
        made.append(declare("ip-masq-agent", "ip_masq", inputs, owned=True))
    return made
