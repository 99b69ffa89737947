"""Makes what a world says is there from the start."""

from steady_gke.sandbox.cloud.compute import networks
from steady_gke.sandbox.cloud.container import clusters
from steady_gke.sandbox.cloud.iam import accounts, policies
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import Account
from steady_gke.sandbox.cloud.values import clone
from steady_gke.sandbox.cloud.world import Subnetwork


def populate(model: Model) -> None:
    for subnetwork in model.world.subnetworks:
        add_subnetwork(model, subnetwork)
    for email in model.world.service_accounts:
        accounts.add(model, email, {})
    live = clone(model.world.live)
    model.state.compute.update(live.get("compute", {}))
    model.state.identity_pools += live.get("identity_pools", [])
    for email, body in live.get("accounts", {}).items():
        model.state.accounts[email] = Account(body)
    for resource, policy in live.get("policies", {}).items():
        policies.store(model, resource.rpartition("/serviceAccounts/")[2], policy, works_at=model.now)
    for path, body in live.get("clusters", {}).items():
        clusters.restore(model, path, body)


def add_subnetwork(model: Model, subnetwork: Subnetwork) -> None:
    project = f"projects/{subnetwork.project}"
    network = f"{project}/global/networks/{subnetwork.network}"
    if network not in model.state.compute:
        networks.store(model, network, {"autoCreateSubnetworks": False})
    ranges = [{"rangeName": name, "ipCidrRange": cidr} for name, cidr in subnetwork.ranges.items()]
    body = {
        "network": network,
        "ipCidrRange": subnetwork.cidr,
        "privateIpGoogleAccess": subnetwork.private_google_access,
        **({"secondaryIpRanges": ranges} if ranges else {}),
    }
    networks.store(model, f"{project}/regions/{subnetwork.region}/subnetworks/{subnetwork.name}", body)
