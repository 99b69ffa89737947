"""Known causes of failure, each with its inputs and its fix. `recognition` finds them in Google's errors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto


class Outlook(Enum):
    """Whether Compute Engine's next attempt to create a machine may succeed."""

    NO_CAPACITY = auto()
    """Google or a reservation has no such machines now. Waiting may help, and so may another machine or zone."""
    MAY_PASS = auto()
    """Something else that can change while we wait, such as a quota in use or a grant that is still spreading."""
    CANNOT_PASS = auto()
    """Every attempt fails until someone changes the inputs or the project."""


@dataclass(frozen=True)
class Cause:
    text: str
    inputs: tuple[str, ...] = ()
    next_step: str = ""
    rerun_helps: bool = False
    takes_precedence: bool = False
    """Whether, at a deadline, it wins over the cause that Google's messages suggest."""
    outlook: Outlook = Outlook.MAY_PASS
    name: str = ""
    """What identifies a cause of Google's errors, once its placeholders are filled."""


@dataclass(frozen=True)
class Finding:
    """What the machines and nodes of a pool show. It has a cause only together with the evidence for it."""

    cause: Cause | None = None
    evidence: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    """The evidence that could not be read."""
    error: str = ""
    """Compute Engine's code for the error, or its words if the cause is not known."""

    @property
    def headline(self) -> str:
        text = self.cause.text.partition(". ")[0].rstrip(".") if self.cause else ""
        return f"{text} ({self.error})" if text and self.error else text or self.error

    @property
    def lines(self) -> tuple[str, ...]:
        return self.evidence if self.cause else (*self.evidence, *self.unread)


STOCKOUT = Cause(
    "Google has no machines of this kind left in {zone}.",
    ("zones", "node_pools[].node_locations", "node_pools[].machine_type", "node_pools[].fallbacks"),
    "Run `pulumi up` again later, or with other zones or another machine type. It resumes an upgrade, and "
    "recreates what never worked. To give up on additional nodes, undo the edit that asked for them and run "
    "`pulumi up`. That takes no upgrade back.",
    rerun_helps=True,
    outlook=Outlook.NO_CAPACITY,
    name="stockout",
)
_RESERVATION_KEYS = ("node_pools[].reservation_affinity_values", "node_pools[].consume_reservation_type")
RESERVATION_FULL = Cause(
    "The reservation has no unused machines that match this pool.",
    (*_RESERVATION_KEYS, "node_pools[].machine_type"),
    "Look at it with `gcloud compute reservations describe`. It must be READY and have room in each of the pool's "
    "zones, and its machine type, CPU platform, GPUs and local SSDs must be the pool's. Then `pulumi up`.",
    outlook=Outlook.NO_CAPACITY,
    name="reservation_full",
)
RESERVATION_WRONG = Cause(
    "The reservation does not exist in the pool's zone, or is for other machines.",
    (*_RESERVATION_KEYS, "node_pools[].node_locations", "node_pools[].machine_type"),
    "Compare the pool with `gcloud compute reservations list`, and correct the name, the zones or the machine. A "
    "reservation of another project is named projects/PROJECT/reservations/NAME. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="reservation_wrong",
)
QUOTA = Cause(
    "The project is out of Compute Engine quota.",
    ("node_pools[].machine_type", "node_pools[].min_count", "node_pools[].node_count", "node_pools[].disk_size_gb"),
    "Raise the quota that Google names, or ask for fewer or smaller nodes (counts are per zone). Then `pulumi up`.",
    name="quota",
)
RANGES = Cause(
    "The subnet or its pod range has no addresses left for more nodes.",
    ("subnetwork", "ip_range_pods", "default_max_pods_per_node", "node_pools[].max_pods_per_node"),
    "Use a larger range, give the pool a `pod_range` of its own, or allow fewer pods per node. Then `pulumi up`.",
    name="ranges",
)
RANGE_OVERLAP = Cause(
    "One of the cluster's IP ranges overlaps a range that is in use.",
    ("master_ipv4_cidr_block", "cluster_ipv4_cidr", "ip_range_pods", "ip_range_services"),
    "Choose a range that no subnet, route or other cluster uses, in this network or one that is peered with it. "
    "Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="range_overlap",
)
RANGE_IN_USE = Cause(
    "Another cluster uses this secondary range.",
    ("ip_range_services", "ip_range_pods"),
    "Give this cluster a range of its own, or wait until the other is deleted. Then `pulumi up`.",
    name="range_in_use",
)
DISK_TYPE = Cause(
    "The machine type does not take this type of disk.",
    ("node_pools[].disk_type", "node_pools[].machine_type"),
    "Set `disk_type` to one that it takes: `hyperdisk-balanced` for N4, C4 and other recent series, and "
    "`pd-balanced` for most others. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="disk_type",
)
NOT_OFFERED = Cause(
    "Google does not offer this machine type or accelerator in {zone}. Waiting does not help.",
    ("node_pools[].machine_type", "node_pools[].accelerator_type", "node_pools[].node_locations", "zones"),
    "Check its spelling, and choose zones that `gcloud compute machine-types list` or `gcloud compute "
    "accelerator-types list` shows for it. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="not_offered",
)
MISSING_GROUP = Cause(
    "The Google group {group} does not exist, or GKE cannot see it.",
    ("authenticator_security_group",),
    "Create the group, or correct or remove the input. Then `pulumi up`.",
)
NO_SUCH_PRINCIPAL = Cause(
    "Google knows no group or service account by an email address in the request, and does not say which.",
    ("authenticator_security_group", "service_account", "node_pools[].service_account"),
    "Create the group or the service account, or correct the input. Then `pulumi up`.",
    name="no_such_principal",
)
UNHEALTHY_NODES = Cause(
    "Nodes did not become Ready, and nothing that steady-gke could read shows why.",
    ("workload_identity_after_create",),
    "Look at `kubectl describe node`, and at `gcloud compute instances get-serial-port-output` for a node that has not "
    "registered. `pulumi up` waits again; nothing is replaced. If it only happens with workload identity on, "
    "`workload_identity_after_create: true` creates without it and switches it on afterwards.",
    rerun_helps=True,
    name="unhealthy_nodes",
)
MISSING_FROM_CLOUD = Cause(
    "A run that did not finish deleted it, or it was deleted outside this stack.",
    next_step="`pulumi up --refresh` recreates it.",
)
NO_EFFECT = Cause(
    "Google reported success, but nothing changed. Another tool may be undoing it.",
    next_step="Look at the project's audit log. The same command then sends the request again.",
    rerun_helps=True,
)
NOT_APPLIED = Cause(
    "GKE accepted the change but reports something else. It may override or have retired the setting, another of the "
    "inputs may contradict it, or another tool may be changing it back.",
    next_step="Set the input to what GKE reports, remove it, or list it in `ignore_changes`. If the cluster's audit "
    "log shows another writer, stop that, and `pulumi up` sends the change again.",
)
SHARED_VPC = Cause(
    "Google's service agents of the cluster's project lack their roles in the network's project.",
    ("network_project_id",),
    "In {host}, grant GKE's service agent (service-NUMBER@container-engine-robot.iam.gserviceaccount.com) "
    "roles/container.hostServiceAgentUser. On the subnet, grant roles/compute.networkUser to it and to "
    "NUMBER@cloudservices.gserviceaccount.com. NUMBER is that of the cluster's project. If the network is in "
    "that project too, restore the agent's roles/container.serviceAgent instead. Then `pulumi up`.",
    name="shared_vpc",
)
SERVICE_AGENT = Cause(
    "One of Google's service agents lacks {permission}. It is not the caller that was refused.",
    ("project_id",),
    "In the cluster's project, GKE's service agent (service-NUMBER@container-engine-robot.iam.gserviceaccount.com) "
    "needs roles/container.serviceAgent, and NUMBER@cloudservices.gserviceaccount.com the role that it was created "
    "with. Restore them, and run the command again.",
    name="service_agent",
)
NODE_ACCOUNT = Cause(
    "The nodes' service account is missing or disabled, lacks its roles, or may not be used by the caller.",
    ("service_account", "create_service_account", "node_pools[].service_account"),
    "Check that the service account exists and has roles/container.defaultNodeServiceAccount, and that the caller has "
    "roles/iam.serviceAccountUser on it. Then `pulumi up`.",
    name="node_account",
)
API_OFF = Cause(
    "{api} is switched off in the project that Google names.",
    ("project_id",),
    "Enable it (`gcloud services enable`), give it a few minutes, and run the command again.",
    name="api_off",
)
PERMISSION = Cause(
    "The caller lacks {permission}.",
    ("project_id",),
    "Grant it, or use other credentials (docs/credentials.md lists what is needed). Then run the command again.",
    name="permission",
)
KMS_KEY = Cause(
    "GKE cannot use a Cloud KMS key.",
    ("database_encryption", "boot_disk_kms_key"),
    "Check that the key is enabled, is in the cluster's region, and that Google's service agent may use it. "
    "Then `pulumi up`.",
    name="kms_key",
)
KMS_KEY_OFF = Cause(
    "A Cloud KMS key is disabled or destroyed.",
    ("database_encryption", "boot_disk_kms_key"),
    "Enable its version with `gcloud kms keys versions enable`, after `restore` if it is scheduled for destruction. "
    "Or name another key. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="kms_key_off",
)
ORG_POLICY = Cause(
    "The organization policy {constraint} forbids this.",
    next_step="Change the inputs to meet the policy, or have the project exempted. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="org_policy",
)
UNSUPPORTED_MACHINE = Cause(
    "Compute Engine does not support this combination of machine settings.",
    ("node_pools[].machine_type",),
    "Change the machine type, or the setting that Google names. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="unsupported_machine",
)
NO_SUCH_NETWORK = Cause(
    "The network, the subnet or one of its secondary ranges does not exist where GKE looked for it.",
    ("network", "subnetwork", "ip_range_pods", "ip_range_services", "network_project_id"),
    "Correct the name that Google quotes. The subnet must be in the cluster's region, and a shared VPC needs "
    "`network_project_id`. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="no_such_network",
)
NO_SUCH_LOCATION = Cause(
    "The region or zone does not exist, or is not open to this project.",
    ("region", "zones", "regional"),
    "Choose one that `gcloud compute regions list` or `gcloud compute zones list` shows. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="no_such_location",
)
VERSION = Cause(
    "GKE does not offer this version here.",
    ("kubernetes_version", "release_channel", "node_pools[].version"),
    "Choose one that `gcloud container get-server-config` lists for the location and the channel. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="version",
)
RANGE_LIMIT = Cause(
    "The subnet has as many secondary ranges as Google allows. That is no quota, and cannot be raised.",
    ("subnetwork", "ip_range_pods", "ip_range_services"),
    "Name ranges that exist, remove those that deleted clusters have left, or use another subnet. Then `pulumi up`.",
    outlook=Outlook.CANNOT_PASS,
    name="range_limit",
)
CONTROL_PLANE_UNHEALTHY = Cause(
    "A component of the control plane did not become healthy. The error is not about the nodes.",
    next_step="Look in the cluster's audit log for requests of the system that an admission webhook refused, and "
    "exempt them. If there are none, give Google's words to its support. Then `pulumi up`.",
    name="control_plane_unhealthy",
)
CREDENTIAL_ROTATION = Cause(
    "A rotation of the cluster's credentials or IP address is waiting for this pool's nodes to be recreated.",
    next_step="Upgrade the pool to the version that it has (`gcloud container clusters upgrade --node-pool`), and then "
    "complete the rotation. The pool itself need not be replaced.",
    name="credential_rotation",
)
AGENT_MISSING = Cause(
    "One of Google's service agents in this project is deleted or disabled.",
    ("project_id",),
    "Restore it with `gcloud iam service-accounts undelete` or `enable`. `gcloud beta services identity create "
    "--service container.googleapis.com` makes GKE's anew. Then run the command again.",
    name="agent_missing",
)
CALLER_CANNOT_ACT = Cause(
    "The caller may not use the nodes' service account.",
    ("service_account", "node_pools[].service_account"),
    "Grant the caller roles/iam.serviceAccountUser on the service account that Google names. Then `pulumi up`.",
    name="caller_cannot_act",
)
AGENT_CANNOT_ACT = Cause(
    "Google's service agents may not use the nodes' service account. It is not the caller that was refused.",
    ("service_account", "node_pools[].service_account"),
    "Check that the service account exists. On one of another project, grant roles/iam.serviceAccountUser to "
    "NUMBER@cloudservices.gserviceaccount.com and roles/iam.serviceAccountTokenCreator to "
    "service-NUMBER@compute-system.iam.gserviceaccount.com. NUMBER is that of the cluster's project. Then `pulumi up`.",
    name="agent_cannot_act",
)
NODE_ROLES = Cause(
    "The nodes' service account lacks roles that GKE needs.",
    ("service_account", "node_pools[].service_account"),
    "Grant it roles/container.defaultNodeServiceAccount in the cluster's project. Then `pulumi up`.",
    name="node_roles",
)
DENIED = Cause(
    "Google denied {permission}, and does not say to whom.",
    ("project_id",),
    "The project's audit log names the principal. Grant it the permission, and run the command again.",
    name="denied",
)
BILLING_OFF = Cause(
    "The project that Google names has no active billing account.",
    ("project_id",),
    "Link one (`gcloud billing projects link`), give it a few minutes, and run the command again.",
    name="billing_off",
)
PERIMETER = Cause(
    "A VPC Service Controls perimeter blocks the request. No IAM role changes that.",
    next_step="Run from inside the perimeter, or have its owner add an ingress or egress rule. The identifier in "
    "Google's message finds the denial in the audit log.",
    name="perimeter",
)
SCOPES = Cause(
    "The caller's token lacks the cloud-platform scope. No IAM role changes that.",
    next_step="Give the VM or the credentials that scope, or use others (docs/credentials.md). Then run the command "
    "again.",
    name="scopes",
)
QUOTA_PROJECT = Cause(
    "The caller may not use the quota project of its credentials.",
    next_step="Grant it roles/serviceusage.serviceUsageConsumer in the project that Google names, or choose another "
    "quota project (docs/credentials.md). Then run the command again.",
    name="quota_project",
)
RATE_LIMIT = Cause(
    "Google limits the rate of these requests.",
    next_step="Run the command again, with fewer runs in this project at once. Or raise the limit that Google names.",
    rerun_helps=True,
    name="rate_limit",
)


def not_applied(inputs: Iterable[str]) -> Cause:
    return replace(NOT_APPLIED, inputs=tuple(dict.fromkeys(inputs)))


def missing_group(group: str) -> Cause:
    return replace(MISSING_GROUP, text=MISSING_GROUP.text.format(group=group))
