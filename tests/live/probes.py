"""The live test's own questions to GKE, about the test's cluster. Each returns whether an assumption holds, and why."""

import base64
import time
from datetime import datetime

from steady_gke import versions
from steady_gke.clients.errors import ApiError, ClientError
from steady_gke.clients.kubernetes import route_to
from steady_gke.data import dig
from steady_gke.reconcile.core import observe, operations

POOL = "/nodePools/work"
CA = "masterAuth.clusterCaCertificate"
SECONDS_TO_WAIT = 3600
SECONDS_TO_CONNECT = 300


def patiently(ask, seconds=SECONDS_TO_WAIT):
    """Returns the first answer other than None. It asks again after an error that time can mend."""
    deadline, pause = time.monotonic() + seconds, 0.2
    while time.monotonic() < deadline:
        try:
            if (answer := ask()) is not None:
                return answer
        except ClientError as error:
            if not error.transient:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, 15)
    raise TimeoutError(f"there was no answer in {seconds} s")


def first_and_last_minor(server_config):
    """Returns the oldest minor version of the Regular channel, and the one that is up to two hops above it."""
    (channel,) = (each for each in server_config["channels"] if each["channel"] == "REGULAR")
    minors = {versions.parse(each)[1] for each in channel["validVersions"]}
    first = last = min(minors)
    while last < first + 2 and last + 1 in minors:
        last += 1
    return first, last


class Probes:
    def __init__(self, google, ref):
        self.google, self.ref = google, ref

    def get(self, below=""):
        return patiently(lambda: self.google.get("container", self.ref.path + below))

    def start(self, method, below, body=None):
        """Sends a write again only while the cluster is busy, because any other failure may have taken effect."""

        def send():
            try:
                return self.google.call("container", method, self.ref.path + below, body)
            except ClientError as error:
                error.transient = isinstance(error, ApiError) and error.throttled
                raise

        return patiently(send)

    def finish(self, operation):
        def done():
            found = self.google.get("container", f"{self.ref.parent}/operations/{operation['name']}")
            return found if found["status"] == "DONE" else None

        if errors := operations.errors_of(finished := patiently(done)):
            raise RuntimeError(f"{operation['name']} failed: {errors}")
        return finished

    def refusal(self, method, below, body):
        """Returns the error of a write that GKE should refuse, or None once GKE has carried it out."""
        try:
            operation = self.start(method, below, body)
        except ApiError as error:
            return error
        self.finish(operation)
        return None

    def is_refused(self, *request, words=""):
        error = self.refusal(*request)
        return bool(error and error.code == 400 and words in error.message), error or "GKE accepted it"

    def kubernetes(self, ask, cluster=None):
        api = self.google.kubernetes(route_to(cluster or self.get()))
        return patiently(lambda: ask(api), SECONDS_TO_CONNECT)

    def nodes(self):
        """Returns each node's version by its name."""
        nodes = self.kubernetes(lambda api: api.items("/api/v1/nodes"))
        return {each["metadata"]["name"]: each["status"]["nodeInfo"]["kubeletVersion"] for each in nodes}

    def operations(self, kind):
        listed = patiently(lambda: operations.list_operations(self.google, self.ref))
        return [each for each in listed if each["operationType"] == kind]

    # Creating and updating

    def create_is_found_by_its_time(self):
        (create,) = self.operations("CREATE_CLUSTER")
        apart = datetime.fromisoformat(create["startTime"]) - datetime.fromisoformat(self.get()["createTime"])
        return abs(apart.total_seconds()) <= 120, f"they are {apart.total_seconds():.0f} s apart"

    def stale_fingerprint_is_named(self):
        body = {"resourceLabels": self.get()["resourceLabels"], "labelFingerprint": "0123abcd"}
        error = self.refusal("POST", ":setResourceLabels", body)
        is_named = error and error.code in (400, 409, 412) and "fingerprint" in error.message.lower()
        return bool(is_named), error or "GKE accepted it"

    def pools_are_created_side_by_side(self):
        """The pools have no nodes, and so cost nothing."""
        config = {key: self.get(POOL)["config"][key] for key in ("machineType", "diskSizeGb", "serviceAccount")}
        names = ("empty-1", "empty-2")
        started = [self.start("POST", "/nodePools", {"nodePool": {"name": name, "config": config}}) for name in names]
        first, second = map(self.finish, started)
        for name in names:
            self.finish(self.start("DELETE", f"/nodePools/{name}"))
        overlap = datetime.fromisoformat(second["startTime"]) < datetime.fromisoformat(first["endTime"])
        return overlap, f"the first ended at {first['endTime']}, and the second started at {second['startTime']}"

    # Upgrading

    def skipped_minor_is_refused(self, minor):
        return self.is_refused("PUT", "", {"update": {"desiredMasterVersion": f"1.{minor}"}})

    def newer_pool_is_refused(self, minor):
        return self.is_refused("PUT", POOL, {"nodeVersion": f"1.{minor}"})

    def pool_follows_by_hand(self, minor):
        cluster, pool = self.get(), self.get(POOL)
        seen = cluster["currentMasterVersion"], pool["version"], dig(pool, "management.autoUpgrade")
        holds = versions.matches(seen[0], f"1.{minor}") and seen[1:] == (seen[0], True)
        return holds, "control plane {}, pool {}, autoUpgrade {}".format(*seen)

    def nodes_report_their_version(self):
        reported = set(self.nodes().values())
        return reported == {f"v{self.get(POOL)['version']}"}, reported

    def nothing_is_emulated(self):
        emulated = self.get().get("currentEmulatedVersion")
        return not emulated, f"currentEmulatedVersion is {emulated!r}"

    def instance_groups_are(self, before):
        after = observe.instance_groups(self.get(POOL))
        return after == before, after

    def upgrade_info_has_dates(self):
        info = self.get(":fetchClusterUpgradeInfo")
        datetime.fromisoformat(info["endOfStandardSupportTimestamp"])
        return isinstance(info.get("autoUpgradeStatus", []), list), info

    def insights_can_be_listed(self):
        path = f"{self.ref.parent}/insightTypes/google.container.DiagnosisInsight/insights"
        try:
            found = patiently(lambda: list(self.google.pages("recommender", path, "insights")))
        except ApiError as error:
            if error.code != 403:
                raise
            return None, error
        subtypes = sorted({each["insightSubtype"] for each in found})
        return all(each.get("targetResources") for each in found), f"{len(found)} insights {subtypes}"

    def metrics_can_be_read(self):
        text = self.kubernetes(lambda api: api.text("/metrics"))
        return "apiserver_" in text, f"{len(text.splitlines())} lines"

    # Rotating

    def rotation_starts(self, before):
        operation = self.finish(self.start("POST", ":startIpRotation", {"rotateCredentials": True}))
        live = self.get()
        self.kubernetes(lambda api: api.get("/version"), live)
        count = base64.b64decode(dig(live, CA)).count(b"BEGIN CERTIFICATE")
        changed = [field for field in ("endpoint", CA) if dig(live, field) != dig(before, field)]
        return True, f"{operation['operationType']} changed {changed}; the CA field has {count} certificates"

    def early_completion_is_refused(self):
        return self.is_refused("POST", ":completeIpRotation", {}, words="requires recreation")

    def own_version_recreates_nodes(self, before):
        self.finish(self.start("PUT", POOL, {"nodeVersion": self.get(POOL)["version"]}))
        after = self.nodes()
        return after.keys().isdisjoint(before), f"{len(after.keys() & before.keys())} of {len(before)} nodes stayed"

    def rotation_completes(self, before):
        self.finish(self.start("POST", ":completeIpRotation", {}))
        live = self.get()
        changed = [field for field in ("id", "endpoint", CA) if dig(live, field) != dig(before, field)]
        return changed == ["endpoint", CA], f"it changed {changed}"
