"""Writing inside a cluster, through pulumi-kubernetes."""

from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_kubernetes as kubernetes

from steady_gke.children.family import Family
from steady_gke.children.planned import Planned
from steady_gke.children.resources import Access
from steady_gke.children.values import Arguments, explained
from steady_gke.clients.kubeconfig import exported_kubeconfig, provider_kubeconfig, token_command
from steady_gke.clients.kubernetes import Route
from steady_gke.data import UNKNOWN, ClusterRef, Json
from steady_gke.errors import InvalidInput, Problem

KUBE_DNS = "/api/v1/namespaces/kube-system/configmaps/kube-dns"
# A fixed field manager, so that a run after a kill owns what the killed one wrote, and can remove it.
APPLY_ANNOTATIONS = {"pulumi.com/patchFieldManager": "steady-gke", "pulumi.com/patchForce": "true"}


def _route(route: Json) -> Route:
    if not route:
        raise InvalidInput([Problem("kubernetes_endpoint", "names an endpoint that the cluster does not have.")])
    return Route(route["server"], route.get("ca"), route.get("proxy"))


def kubeconfig_for_people(access: Access) -> pulumi.Output[str]:
    def build(cluster: Json, route: Json) -> str:
        with explained():
            return exported_kubeconfig(ClusterRef(**cluster), _route(route))

    return pulumi.Output.secret(pulumi.Output.all(access.cluster, access.route).apply(lambda found: build(*found)))


def kubernetes_provider(
    family: Family, name: str, access: Access, *after: pulumi.Resource, upsert: bool = False
) -> kubernetes.Provider:
    """A provider that reaches this cluster only, as the same identity as the rest of the stack."""

    def build(cluster: Json, route: Json) -> str:
        with explained():
            return provider_kubeconfig(ClusterRef(**cluster), _route(route), family.connection, token_command())

    return kubernetes.Provider(
        name,
        kubeconfig=pulumi.Output.all(access.cluster, access.route).apply(lambda found: build(*found)),
        # Without it, any change to the kubeconfig would replace everything that the provider made.
        cluster_identifier=access.id,
        enable_server_side_apply=True,
        upsert_existing_objects=upsert or None,
        opts=pulumi.ResourceOptions(parent=family.parent, depends_on=list(after)),
    )


@dataclass(frozen=True)
class Inside:
    """The way into one cluster."""

    provider: kubernetes.Provider
    reachable: pulumi.Resource
    """Exists once the API answers."""
    control_plane: pulumi.Resource | None = None
    """If the cluster is this stack's, what is inside it need not be deleted with it."""

    def options(self, family: Family, *after: pulumi.Resource, **more: Any) -> pulumi.ResourceOptions:
        return family.plugin_options(
            self.reachable, *after, provider=self.provider, deleted_with=self.control_plane, **more
        )


def config_maps(family: Family, args: Arguments[Planned], inside: Inside) -> list[pulumi.Resource]:
    def named(role: str) -> tuple[str, list[pulumi.Alias]]:
        def path(planned: Planned) -> str:
            return UNKNOWN if UNKNOWN in planned.place.values() else "/".join([*planned.place.values(), role])

        return family.named_by_cloud(role, None if path(args.now) == UNKNOWN else path(args.now), args.get(path))

    def data(attribute: str, *inputs: str) -> pulumi.Output[Any]:
        def pick(planned: Planned) -> dict[str, str]:
            values: dict[str, str] = getattr(planned.plan, attribute)
            return dict.fromkeys(values, UNKNOWN) if planned.settings.unknown & set(inputs) else values

        return args.get(pick)

    made: list[pulumi.Resource] = []
    if args.now.plan.kube_dns:
        name, aliases = named("kube-dns")
        made.append(
            kubernetes.core.v1.ConfigMapPatch(
                name,
                metadata={"name": "kube-dns", "namespace": "kube-system", "annotations": APPLY_ANNOTATIONS},
                data=data("kube_dns", "stub_domains", "upstream_nameservers"),
                opts=inside.options(family, aliases=aliases),
            )
        )
    if args.now.plan.ip_masq:
        name, aliases = named("ip-masq-agent")
        made.append(
            kubernetes.core.v1.ConfigMapPatch(
                name,
                metadata={"name": "ip-masq-agent", "namespace": "kube-system", "annotations": APPLY_ANNOTATIONS},
                data=data("ip_masq", "non_masquerade_cidrs", "ip_masq_resync_interval", "ip_masq_link_local"),
                opts=inside.options(family, aliases=aliases),
            )
        )
    return made
