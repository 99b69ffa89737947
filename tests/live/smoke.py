"""Creates, interrupts, resumes, updates, upgrades, rotates and destroys one small cluster, where the credentials lead.

`make test-live` runs it. pytest does not collect it: test_smoke.py starts it, inside the sandbox only.
"""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from probes import CA, POOL, Probes, first_and_last_minor, patiently

from steady_gke import desired, inputs
from steady_gke.clients.connection import connect
from steady_gke.clients.errors import ClientError
from steady_gke.data import dig
from steady_gke.errors import Failure
from steady_gke.reconcile.core import observe

STACK = "live"
VARIABLES = ("LIVE_PROJECT", "LIVE_ZONE", "LIVE_NETWORK", "LIVE_SUBNET", "LIVE_POD_RANGE")
PASSED, FAILED, NOT_STARTED, LEFT_BEHIND = 0, 1, 2, 3
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SECONDS_TO_STOP = 180
VERDICTS = {True: "holds", False: "DOES NOT HOLD", None: "not tried"}
COST = """\
This test makes, at {host}, and then deletes:
  the zonal cluster {ref.path}
  one e2-medium node with a 30 GB disk and an external address, and a second one while that is recreated
  two pools without nodes
  the service account {account}, with three roles in the project
It costs GKE's fee of US$0.10 an hour, plus Compute Engine's price for that node. Expect it to take about two hours."""


class Failed(Exception):
    pass


def say(text):
    # A closed terminal must not stop the cleanup.
    with contextlib.suppress(OSError):
        print(f"\n== {text}", flush=True)


def expect(holds, otherwise):
    if not holds:
        raise Failed(otherwise)


def first_inputs():
    project, zone, network, subnet, pod_range = (os.environ[name].strip() for name in VARIABLES)
    return {
        "name": f"steady-live-{secrets.token_hex(3)}",
        "project_id": project,
        "regional": False,
        "zones": [zone],
        "network": network,
        "subnetwork": subnet,
        "ip_range_pods": pod_range,
        "deletion_protection": False,
        "remove_default_node_pool": True,
        "readiness": "kubernetes",
        "node_pools": [
            {"name": "work", "machine_type": "e2-medium", "disk_size_gb": 30, "autoscaling": False, "node_count": 1}
        ],
    }


UPDATE = {
    "cluster_resource_labels": {"smoke": "updated"},
    "node_pools_labels": {"work": {"smoke": "updated"}},
    "node_pools_tags": {"work": ["smoke-updated"]},
}


class Smoke:
    def __init__(self, cluster):
        self.cluster = cluster
        self.plan = desired.cluster_plan(inputs.read_cluster(cluster), stack=STACK)
        self.google = connect({})
        self.probes = Probes(self.google, self.plan.ref)
        self.findings = []
        self.folder = None
        self.process = None
        self.may_have_written = False

    def prepare(self):
        offered = patiently(lambda: self.google.get("container", f"{self.plan.ref.parent}/serverConfig"), 60)
        self.first_minor, self.last_minor = first_and_last_minor(offered)
        self.cluster |= {"kubernetes_version": f"1.{self.first_minor}"}
        self.folder = Path(tempfile.mkdtemp(prefix="steady-gke-live-"))
        (self.folder / "state").mkdir()
        self.own_env = {"PULUMI_BACKEND_URL": (self.folder / "state").as_uri(), "PULUMI_CONFIG_PASSPHRASE": STACK}
        runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
        (self.folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "steady-gke", "runtime": runtime}))
        shutil.copy(Path(__file__).parents[2] / "__main__.py", self.folder)
        (self.folder / f"Pulumi.{STACK}.yaml").write_text("{}\n")
        expect(self.pulumi("stack", "init"), "the stack could not be made")
        self.configure(self.cluster)

    def configure(self, cluster):
        file = self.folder / f"Pulumi.{STACK}.yaml"
        config = {"steady-gke:clusters": {"smoke": cluster}}
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"config": config}))

    def start(self, *command, stdout=None):
        """In a session of its own, so that a Ctrl-C reaches it only through us, and only once."""
        self.process = subprocess.Popen(
            [*command, "--stack", STACK],
            cwd=self.folder,
            env=os.environ | self.own_env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            start_new_session=True,
        )
        return self.process

    def pulumi(self, *arguments):
        return self.start("pulumi", *arguments, "--non-interactive").wait() == 0

    def stop(self):
        """Whether the command ended without having to be killed."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            try:
                self.process.wait(SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
                return False
        return True

    def look(self):
        for pause in (1, 2, 4, 8):
            try:
                return observe.cluster(self.google, self.plan.ref)
            except ClientError as error:
                if not error.transient:
                    raise
                time.sleep(pause)
        return observe.cluster(self.google, self.plan.ref)

    def exercise(self):
        say("Creating, until GKE has the cluster")
        self.may_have_written = True
        up = self.start("pulumi", "up", "--yes", "--non-interactive")
        while not (first := self.look()):
            expect(up.poll() is None, "the first run ended before GKE had a cluster")
            time.sleep(1)
        say("Interrupting")
        expect(self.stop(), "the run did not end at one Ctrl-C")
        expect(up.returncode != 0, "the run was over before it could be interrupted")

        say("Resuming")
        expect(self.pulumi("up", "--yes", "--skip-preview"), "the resumed run failed")
        self.expect_running(first)

        say("Updating")
        self.cluster |= UPDATE
        self.configure(self.cluster)
        expect(self.pulumi("up", "--yes", "--skip-preview"), "the update failed")
        live, pool = self.expect_running(first)
        labels = [dig(live, "resourceLabels.smoke"), dig(pool, "config.labels.smoke")]
        expect(labels == ["updated"] * 2 and "smoke-updated" in dig(pool, "config.tags", ()), "the update is not live")

        self.expect_no_diff()

        self.ask("A create's operation starts near createTime", self.probes.create_is_found_by_its_time)
        self.ask("A stale fingerprint is named in the error", self.probes.stale_fingerprint_is_named)
        self.ask("Two pools are created side by side", self.probes.pools_are_created_side_by_side)
        self.upgrade(first)
        self.rotate(first)

    def ask(self, assumption, probe, *arguments):
        """Records a finding and goes on, so that one paid run answers every question. None is "not tried"."""
        say(f"Asking: {assumption}")
        try:
            holds, evidence = probe(*arguments)
        except Exception as error:
            holds, evidence = False, f"{type(error).__name__}: {error}"
        self.findings.append((holds, f"{assumption}: {evidence}"))

    def upgrade(self, first):
        probes, minor = self.probes, self.last_minor
        hops, groups = minor - self.first_minor, observe.instance_groups(probes.get(POOL))

        def needing(least, probe):
            return probe if hops >= least else lambda *_: (None, "the Regular channel offers too few minor versions")

        self.ask("fetchClusterUpgradeInfo has the end of support", probes.upgrade_info_has_dates)
        self.ask("Insights can be listed for the cluster's location", probes.insights_can_be_listed)
        self.ask("The API server's /metrics can be read", probes.metrics_can_be_read)
        self.ask("A pool newer than its control plane is refused", needing(1, probes.newer_pool_is_refused), minor)
        self.ask("A skipped minor version is refused", needing(2, probes.skipped_minor_is_refused), minor)
        say(f"Upgrading to 1.{minor}")
        self.configure(self.cluster | {"kubernetes_version": f"1.{minor}", "upgrade_nodes": True})
        expect(self.pulumi("up", "--yes", "--skip-preview"), "the upgrade failed")
        self.expect_running(first)
        self.ask("A pool with auto-upgrade can be upgraded by hand", needing(1, probes.pool_follows_by_hand), minor)
        self.ask("Each node reports its pool's version", probes.nodes_report_their_version)
        self.ask("An upgrade by hand leaves no emulated version", needing(1, probes.nothing_is_emulated))
        self.ask("Instance groups keep their names in an upgrade", probes.instance_groups_are, groups)

    def rotate(self, first):
        probes = self.probes
        before, nodes = probes.get(), probes.nodes()
        self.ask("In mid-rotation, the reported address serves under the reported CA", probes.rotation_starts, before)
        self.ask("A rotation is not completed before the pools are recreated", probes.early_completion_is_refused)
        self.ask("An upgrade to its own version then recreates a pool", probes.own_version_recreates_nodes, nodes)
        self.ask("A rotation changes the address and the CA, and not the id", probes.rotation_completes, before)
        say("Following the rotation")
        expect(self.pulumi("up", "--yes", "--skip-preview", "--refresh"), "the run after the rotation failed")
        live, _ = self.expect_running(first)
        printed, _ = self.start(
            "pulumi", "stack", "output", "-j", "--show-secrets", stdout=subprocess.PIPE
        ).communicate()
        outputs = json.loads(printed)["clusters"]["smoke"]
        is_current = (outputs["endpoint"], outputs["ca_certificate"]) == (live["endpoint"], dig(live, CA))
        expect(is_current, "the outputs do not have the new address and CA")
        self.expect_no_diff()

    def expect_no_diff(self):
        say("Looking for a diff")
        expect(self.pulumi("preview", "--refresh", "--expect-no-changes"), "the unchanged stack shows a diff")

    def expect_running(self, first):
        live = self.look()
        expect(live and observe.identity(live) == observe.identity(first), "this is not the cluster of the first run")
        pools = {pool["name"]: pool for pool in live.get("nodePools", ())}
        expect(list(pools) == ["work"], f"the cluster has the pools {list(pools)}")
        size = observe.size(self.google, pools["work"])
        expect(size and size.target == 1, f"the pool should have one node, and its instance groups say {size}")
        return live, pools["work"]

    def destroy(self):
        """Whether the first try did it. A run that had to be killed leaves a lock, so the second follows `recover`."""
        self.stop()
        if not self.may_have_written:
            return True
        say("Destroying. Please wait: another Ctrl-C would leave things behind")
        command = ("destroy", "--yes", "--skip-preview")
        at_once = self.pulumi(*command)
        if not at_once:
            self.start(Path(sys.executable).with_name("steady-gke"), "recover", "--yes").wait()
            expect(self.pulumi(*command), "`pulumi destroy` failed twice")
        expect(self.look() is None, "GKE still has the cluster")
        return at_once

    def leftovers(self, reason):
        ref, account = self.plan.ref, self.plan.node_account.email
        variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in self.own_env.items())
        return (
            f"!!! NOT CLEANED UP: {reason}. THESE MAY STILL EXIST, AND THE CLUSTER COSTS MONEY !!!\n"
            f"  {ref.path}\n  {account}, and its roles in {ref.project}\n"
            f"The stack is kept. To remove them:\n"
            f"  cd {shlex.quote(str(self.folder))} && {variables} pulumi destroy --stack {STACK}\n"
            f"Or by hand:\n"
            f"  gcloud container clusters delete {ref.name} --location {ref.location} --project {ref.project}\n"
            f"  gcloud iam service-accounts delete {account} --project {ref.project}"
        )


def agreed():
    if os.environ.get("LIVE_YES") == "yes":
        return True
    try:
        return sys.stdin.isatty() and input("Type yes to go on: ").strip() == "yes"
    except (EOFError, KeyboardInterrupt):
        return False


def reason_of(error):
    return "it was interrupted" if isinstance(error, KeyboardInterrupt) else str(error) or repr(error)


def report(findings):
    if findings:
        say("\n  ".join(["What GKE answered", *(f"{VERDICTS[holds]}: {text}" for holds, text in findings)]))


def run(smoke):
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    failure = ""
    try:
        smoke.prepare()
        smoke.exercise()
    except (Exception, KeyboardInterrupt) as error:
        failure = reason_of(error)
    if wrong := sum(holds is False for holds, _ in smoke.findings):
        failure = failure or f"{wrong} of {len(smoke.findings)} assumptions did not hold"
    try:
        if failure:
            say(f"FAILED: {failure}")
        if not smoke.destroy():
            failure = failure or "`pulumi destroy` needed a second try"
    except (Exception, KeyboardInterrupt) as error:
        report(smoke.findings)
        say(smoke.leftovers(reason_of(error)))
        smoke.stop()
        return LEFT_BEHIND
    report(smoke.findings)
    if smoke.folder:
        shutil.rmtree(smoke.folder, ignore_errors=True)
    say(f"FAILED: {failure}. Nothing is left." if failure else "PASSED. Nothing is left.")
    return FAILED if failure else PASSED


def main():
    try:
        missing = [name for name in VARIABLES if not os.environ.get(name, "").strip()]
        expect(not missing, f"set {', '.join(missing)}. docs/assumptions.md describes them.")
        expect(shutil.which("pulumi"), "`pulumi` is not on the PATH.")
        smoke = Smoke(first_inputs())
        host = smoke.google.endpoints["container"].split("/")[2]
        say(COST.format(host=host, ref=smoke.plan.ref, account=smoke.plan.node_account.email))
        expect(agreed(), "it needs a yes. Without a terminal, set LIVE_YES=yes.")
        expect(smoke.look() is None, f"{smoke.plan.ref.path} exists.")
    except (Failed, Failure, ClientError, KeyboardInterrupt) as error:
        say(f"Not started: {reason_of(error)}")
        return NOT_STARTED
    return run(smoke)


if __name__ == "__main__":
    sys.exit(main())
