"""What the benchmark measures. Every cluster uses an existing node account, so no stand-in plugin takes part."""

import contextlib
import itertools
import os
import statistics
import tempfile
import time
from pathlib import Path

from support.parity_requests import Case
from support.project import BASE, Project

ACCOUNT = "nodes@acme-demo.iam.gserviceaccount.com"
PLAIN = BASE | {"create_service_account": False, "service_account": ACCOUNT}
SMALL = {"node_pools": [{"name": "work", "max_count": 2}]}
EMPTY_PROGRAM = """
from pulumi import dynamic

class Nothing(dynamic.ResourceProvider):
    def create(self, props):
        return dynamic.CreateResult("id", props)
    def diff(self, id_, olds, news):
        return dynamic.DiffResult(False)

class Empty(dynamic.Resource):
    pass

for name in "abcde":
    Empty(Nothing(), name, {})
"""


@contextlib.contextmanager
def project(speed=1, **world):
    """In the user's own environment: none of the tests' economies."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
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


def no_op(rounds=7):
    with contextlib.ExitStack() as stack:
        empty, one, ten = (stack.enter_context(project(speed=1000)) for _ in range(3))
        empty.program(EMPTY_PROGRAM)
        one.configure(fleet(1), PLAIN)
        ten.configure(fleet(10), PLAIN)
        for each in (empty, one, ten):
            each.up("--parallel", "64")

        def once(each):
            """Less the time that the sandbox, which runs in this process, took to answer."""
            own = time.process_time()
            return timed(lambda: each.preview("--refresh", "--expect-no-changes")) - (time.process_time() - own)

        times = zip(*([once(each) for each in (empty, one, ten)] for _ in range(rounds)), strict=True)
        floor, single, several = map(statistics.median, times)
    yield (
        "No-op `preview --refresh`, 1 cluster over an empty program",
        single / floor,
        1.25,
        f"{single:.2f} / {floor:.2f} s",
    )
    yield "No-op `preview --refresh`, 10 clusters over 1", several / single, 1.25, f"{several:.2f} / {single:.2f} s"


def fifty():
    def create(size):
        with project(durations={"*": 5, "CREATE_CLUSTER": 300, "NODE_READY": 0}) as made:
            made.configure(fleet(size), PLAIN)
            return timed(lambda: made.up("--parallel", "256"))

    many, one = create(50), create(1)
    yield "Creating 50 clusters over 1, with a 5-minute create", many / one, 1.25, f"{many:.0f} / {one:.0f} s"


def rejection():
    with project(groups=[]) as made:
        made.configure({"shop": {"authenticator_security_group": "gke-security-groups@example.com"}}, PLAIN)
        results = []
        seconds = timed(lambda: results.append(made.up(preview=True, ok=False)))
        assert "authenticator_security_group" in results[0]
    yield "Until preflight's message, s", seconds, 10, ""


def _peak_megabytes(run, peaks):
    for pid in run.processes():
        with contextlib.suppress(OSError, StopIteration):
            command = Path(f"/proc/{pid}/cmdline").read_text()
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            peak = int(next(line for line in lines if line.startswith("VmHWM")).split()[1]) / 1024
            role = "provider" if "pulumi.dynamic" in command else "program" if "python-exec" in command else "CLI"
            peaks[role] = max(peaks.get(role, 0), peak)


def growth(sizes=(1, 10, 100)):
    """Operations end at once here, so that the count holds no polls, which depend only on how long Google takes."""
    rows = []
    for size in sizes:
        with project(durations={"*": 0}) as made:
            made.configure(fleet(size), PLAIN)
            run, peaks = made.start_up("--parallel", "256"), {}
            while run.process.poll() is None:
                _peak_megabytes(run, peaks)
                time.sleep(0.2)
            run.wait(ok=True)
            rows.append((size, len(made.cloud.log) / size, peaks))
    for size, requests, peaks in rows:
        memory = ", ".join(f"{role} {peak:.0f} MB" for role, peak in sorted(peaks.items()))
        yield f"Requests per cluster, creating {size}", requests, rows[0][1] * 1.1, memory
    for (few, _, small), (many, _, large) in itertools.pairwise(rows):
        yield f"Peak memory, {many} clusters over {few}", sum(large.values()) / sum(small.values()), many / few, ""


MEASURES = {each.__name__: each for each in (three_pools, no_op, rejection, growth, fifty)}
