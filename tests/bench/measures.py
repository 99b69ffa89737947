"""What the benchmark measures. With `PLAIN`, a cluster uses an existing node account, so no stand-in plugin runs."""

import contextlib
import itertools
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.fallback import fallback
from bench.node_failures import node_failures
from bench.rotation import rotation
from bench.status_all import measure as measure_status_all
from support.parity_requests import Case
from support.project import BASE, Project

ACCOUNT = "nodes@acme-demo.iam.gserviceaccount.com"
PLAIN = BASE | {"create_service_account": False, "service_account": ACCOUNT}
SMALL = {"node_pools": [{"name": "work", "max_count": 2}]}
HOLLOW_PROGRAM = """
import json
import pulumi
from pulumi import dynamic

class Nothing(dynamic.ResourceProvider):
    serialize_as_secret_always = False
    def create(self, props):
        return dynamic.CreateResult("id", props)
    def diff(self, id_, olds, news):
        return dynamic.DiffResult(False)

class Hollow(dynamic.Resource):
    pass

made = {}
for each in json.load(open("resources.json")):
    after = [made[urn] for urn in each.get("dependencies", ()) if urn in made]
    opts, name = pulumi.ResourceOptions(parent=made.get(each.get("parent")), depends_on=after), str(len(made))
    if each["type"].startswith(("pulumi-python:", "gcp:")):
        each["inputs"].pop("__provider", None)
        made[each["urn"]] = Hollow(Nothing(), name, each["inputs"], opts)
    elif each["type"].startswith("steady-gke:"):
        made[each["urn"]] = pulumi.ComponentResource(each["type"], name, None, opts)
"""


@contextlib.contextmanager
def project(speed=1, **world):
    """With none of the tests' economies, and with Python's cache of compiled code, which containers often turn off."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("PULUMI_", "PYTHONDONT"))}
    with (
        tempfile.TemporaryDirectory() as root,
        Project(Path(root), environ, speed=speed, world={"service_accounts": [ACCOUNT], **world}) as opened,
    ):
        opened.pulumi("stack")
        yield opened


def fleet(size):
    return {f"c{number}": SMALL for number in range(size)}


def timed(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def three_pools():
    """A 20 s cluster, then 5 s to remove the bootstrap pool, then 5 s for the three pools side by side."""
    case = Case("three-pools")
    account = "nodes@acme-prod.iam.gserviceaccount.com"
    raw = {key: value for key, value in case.raw().items() if key != "service_account_name"}
    durations = {"*": 5, "CREATE_CLUSTER": 20, "NODE_READY": 0}
    with project(**case.file("world.json"), service_accounts=[account], durations=durations) as made:
        made.configure({"a": raw | {"create_service_account": False, "service_account": account}}, defaults=None)
        seconds = timed(lambda: made.up(preview=True))
        create, removal, *pools = (entry.time for entry in made.writes())
    yield "three-pools: `pulumi up` with its preview, over GKE's 30 s", seconds / 30, 1.3, f"{seconds:.1f} s"
    yield "From an operation's end to the next write, s", max(removal - create - 20, max(pools) - removal - 5), 2, ""


def against_hollow_copy(size, defaults, rounds):
    """Returns the median seconds of a no-op `preview --refresh` of a stack, and of its hollow copy.

    That has the stack's resources, inputs and dependencies, and one provider that does nothing: the floor.
    """

    def once(each):
        """Less the time that the sandbox, which runs in this process, took to answer."""
        own = time.process_time()
        return timed(lambda: each.preview("--refresh", "--expect-no-changes")) - (time.process_time() - own)

    with project(speed=1000) as real, project(speed=1000) as hollow:
        real.configure(fleet(size), defaults)
        real.up("--parallel", "64")
        (hollow.path / "resources.json").write_text(json.dumps(real.state()))
        hollow.program(HOLLOW_PROGRAM)
        hollow.up("--parallel", "64")
        assert count_declared(hollow) == count_declared(real)
        # In turn, so that a change in the machine's load reaches both.
        times = [(once(real), once(hollow)) for _ in range(rounds)]
    return map(statistics.median, zip(*times, strict=True))


def count_declared(made):
    return sum(not each["type"].startswith("pulumi:") for each in made.state())


def no_op(rounds=25):
    """The default config has no target: the time of the sandbox's stand-in for the gcp plugin is part of it."""
    configs = (("an existing node account", PLAIN, 1.15), ("the default config", BASE, None))
    for (config, defaults, target), size in itertools.product(configs, (1, 10)):
        real, hollow = against_hollow_copy(size, defaults, rounds)
        title = f"No-op `preview --refresh` over its hollow copy: {size} cluster{'s' * (size > 1)}, {config}"
        yield title, real / hollow, target, f"{real:.2f} / {hollow:.2f} s"


def fifty():
    def create(size):
        with project(durations={"*": 5, "CREATE_CLUSTER": 300, "NODE_READY": 0}) as made:
            made.configure(fleet(size), PLAIN)
            start = time.monotonic()
            _, cpu = watched(made.start_up("--parallel", "256"))
            return time.monotonic() - start, cpu

    with ThreadPoolExecutor(1) as thread:
        single = thread.submit(create, 1)
        # It then starts on a quiet machine, and ends while the fifty only wait.
        time.sleep(20)
        (many, cpu), (one, _) = create(50), single.result()
    profile = ", ".join(f"{role} {seconds:.0f} s" for role, seconds in sorted(cpu.items()))
    yield (
        "Creating 50 clusters over 1, with a 5-minute create",
        many / one,
        1.25,
        f"{many:.0f} / {one:.0f} s; CPU: {profile}",
    )


def rejection():
    with project(groups=[]) as made:
        made.configure({"shop": {"authenticator_security_group": "gke-security-groups@example.com"}}, PLAIN)
        results = []
        seconds = timed(lambda: results.append(made.up(preview=True, ok=False)))
        assert "authenticator_security_group" in results[0]
    yield "Until preflight's message, s", seconds, 10, ""


def watched(run):
    """Waits for a run. Returns the peak megabytes and the CPU seconds of each of its processes."""
    peaks, cpu = {}, {}
    while run.process.poll() is None:
        for pid in run.processes():
            with contextlib.suppress(OSError, StopIteration):
                command, status, stat = (
                    Path(f"/proc/{pid}/{name}").read_text() for name in ("cmdline", "status", "stat")
                )
                role = "provider" if "pulumi.dynamic" in command else "program" if "python-exec" in command else "CLI"
                peak = next(line for line in status.splitlines() if line.startswith("VmHWM")).split()[1]
                ticks = sum(map(int, stat.rpartition(")")[2].split()[11:13]))
                peaks[role] = max(peaks.get(role, 0), int(peak) / 1024)
                cpu[role] = max(cpu.get(role, 0), ticks / os.sysconf("SC_CLK_TCK"))
        time.sleep(0.25)
    run.wait(ok=True)
    return peaks, cpu


def growth(sizes=(1, 10, 100)):
    """Operations end at once here, so that the count holds no polls, which depend only on how long Google takes."""
    rows = []
    for size in sizes:
        with project(durations={"*": 0}) as made:
            made.configure(fleet(size), PLAIN)
            peaks, _ = watched(made.start_up("--parallel", "256"))
            rows.append((size, len(made.cloud.log) / size, peaks))
    for size, requests, peaks in rows:
        memory = ", ".join(f"{role} {peak:.0f} MB" for role, peak in sorted(peaks.items()))
        yield f"Requests per cluster, creating {size}", requests, rows[0][1] * 1.1, memory
    for (few, _, small), (many, _, large) in itertools.pairwise(rows):
        yield f"Peak memory, {many} clusters over {few}", sum(large.values()) / sum(small.values()), many / few, ""


def status_all():
    with project(speed=1000) as made:
        yield from measure_status_all(made, SMALL, PLAIN)


MEASURES = {
    each.__name__: each
    for each in (three_pools, no_op, rejection, growth, fifty, status_all, rotation, fallback, node_failures)
}
