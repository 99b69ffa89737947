"""Decides whether an Access may take the address and CA that a credential rotation has given its cluster."""

import os
from pathlib import Path

from steady_gke.clients.connection import provider_configs
from steady_gke.data import dig
from steady_gke.providers.host.process import ResourceHost, process
from steady_gke.stored import addresses
from steady_gke.stored.properties import AccessProps


def may_follow(props: AccessProps, renewed: addresses.Renewals) -> bool:
    """Returns False, with a warning, if the engine might then replace a Kubernetes provider and all its objects."""
    at_risk = _at_risk(props, renewed)
    if at_risk:
        _warn(props, f"This run keeps the old ones, because {at_risk}. Run `steady-gke recover`.")
    return not at_risk


def warn_of_refresh(props: AccessProps) -> None:
    _warn(
        props,
        "A refresh reads Kubernetes objects at the old address, which fails once the rotation is complete. "
        "If so, run `steady-gke recover`, or `pulumi up` without `--refresh`.",
    )


def _at_risk(props: AccessProps, renewed: addresses.Renewals) -> str:
    stack = f"--stack={props['connection'].get('stack') or props['row'].split('::')[0].rpartition(':')[2]}"
    ca = f"addresses.{addresses.CA}"
    # Secrets are decrypted only if state has a provider that could be replaced.
    for flags in ((stack,), (stack, "--show-secrets")):
        resources, problem = provider_configs.export(flags, Path.cwd(), os.environ)
        # After a rename, or in another organization, the stack of that name can be another one.
        if not problem and all(dig(each, f"outputs.{ca}") != dig(props, ca) for each in resources):
            problem = f"`pulumi stack export {stack}` does not list it"
        if problem:
            return f"it cannot tell whether new ones would replace a Kubernetes provider. {problem.rstrip('.')}"
        exposed = addresses.replaceable(resources)
        if not exposed:
            return ""
    names = [each["urn"].split("::", 3)[3] for each in exposed if addresses.is_outdated(each, renewed)]
    if not names:
        return ""
    return (
        f"Pulumi would delete and recreate every object of the Kubernetes provider {', '.join(names)}, "
        "which has no `cluster_identifier`"
    )


def _warn(props: AccessProps, text: str) -> None:
    ResourceHost(process(), "").warn(f"Cluster {props['cluster']['name']} has a new address or CA. {text}")
