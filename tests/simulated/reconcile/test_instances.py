"""What Compute Engine reports about a pool's instances while GKE's operation still runs."""

import pytest

from steady_gke.reconcile.core import instances
from steady_gke.reconcile.core.causes import Outlook
from support.driving import Stack

N2 = {"machineType": "n2-standard-4"}


class Creating:
    """A pool of one node in each of three zones, whose create has just been accepted."""

    def __init__(self, *faults, config=N2, **world):
        self.stack = Stack(faults=faults, world=world, stride=60)
        self.stack.cluster()
        self.started = self.stack.sim.clock.now()
        body = {"nodePool": {"name": "work", "initialNodeCount": 1, "config": config}}
        self.stack.google.call("container", "POST", f"{self.stack.plan.ref.path}/nodePools", body)

    def at(self, seconds):
        """The pool's status and its instances, so long after the request."""
        self.stack.sim.clock.sleep(self.started + seconds - self.stack.sim.clock.now())
        pool = self.stack.sim.pool("shop", "work")
        return pool["status"], instances.read(self.stack.google, self.stack.plan.ref, pool)


def test_compute_reports_a_stockout_half_an_hour_before_gke():
    pool = Creating("stockout:on=pool,zone=europe-west4-b,other_zones=running")
    assert pool.at(89)[1].errors == ()
    status, seen = pool.at(34 * 60)
    (error,) = seen.errors
    assert (status, len(seen.running), seen.lacks_capacity) == ("PROVISIONING", 2, True)
    assert (error.zone, error.first_at.timestamp() - pool.started) == ("europe-west4-b", 90)
    assert pool.at(35 * 60)[0] == "ERROR"


@pytest.mark.parametrize(
    ("scope", "config", "lacks"),
    [
        ("machine_type=n2-", N2, True),
        ("machine_type=n2-", {"machineType": "n2d-standard-4"}, False),
        ("spot=true", N2 | {"spot": True}, True),
        ("spot=true", N2, False),
        ("accelerator=nvidia-tesla-t4", N2, False),
        ("zone=us-central1-a", N2, False),
    ],
)
def test_a_stockout_is_of_one_kind_of_machine(scope, config, lacks):
    status, seen = Creating(f"stockout:on=pool,{scope}", config=config).at(120)
    assert (status, seen.lacks_capacity) == ("PROVISIONING" if lacks else "RUNNING", lacks)


@pytest.mark.parametrize("heal", ["5", "never"])
def test_errors_that_have_passed_are_not_reported(heal):
    pool = Creating(f"stockout:on=pool,heal={heal}")
    assert pool.at(299)[1].lacks_capacity
    if heal == "never":
        pool.stack.cloud.remove_fault("stockout")
    status, seen = pool.at(360)
    assert (status, seen.errors, len(seen.running)) == ("RUNNING", (), 3)


@pytest.mark.parametrize(
    ("kind", "outlook"),
    [
        ("policy", Outlook.CANNOT_PASS),
        ("reservation", Outlook.CANNOT_PASS),
        ("full_reservation", Outlook.NO_CAPACITY),
        ("permission", Outlook.MAY_PASS),
        ("internal", Outlook.MAY_PASS),
    ],
)
def test_each_error_says_whether_it_can_pass(kind, outlook):
    assert {error.outlook for error in Creating(f"instance-error:kind={kind}").at(100)[1].errors} == {outlook}


def test_groups_that_may_not_be_read_are_named_with_the_permission():
    _, seen = Creating("stockout:on=pool", denied_permissions=["compute.instanceGroupManagers.get"]).at(100)
    assert seen.errors == ()
    assert "needs compute.instanceGroupManagers.get" in seen.unread[0]
