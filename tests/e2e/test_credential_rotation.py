"""A stack whose cluster gets a new address and CA."""

import pytest

from support.outcomes import all_writes, assert_nothing_left, program, steps
from support.pinned_stack import FOLDER, restore

pytestmark = pytest.mark.kubernetes_plugin
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
BODY = """
import pulumi_kubernetes as k8s
inputs = {{"regional": False, "zones": ["europe-west4-a"], "create_service_account": False}}
shop = Cluster("shop", BASE | inputs | {{"configure_ip_masq": True, "ip_masq_resync_interval": "{interval}"}})
providers = {{"given": shop.kubernetes_provider, "own": k8s.Provider("own", kubeconfig=shop.kubeconfig, {settings})}}
for name, provider in providers.items():
    k8s.core.v1.ConfigMap(name, metadata={{"name": name}}, opts=pulumi.ResourceOptions(provider=provider))
for name in ("endpoint", "ca_certificate", "kubeconfig"):
    pulumi.export(name, getattr(shop, name))
"""
IDENTIFIED = "cluster_identifier=shop.cluster_id"


def declare(project, settings="", interval="60s"):
    project.program(program(BODY.format(settings=settings, interval=interval)))


def rotate(project, *parts):
    for step in parts or ["all"]:
        project.cloud.control("rotate-credentials", cluster="shop", step=step, minutes=0)
    project.cloud.log.clear()


def uids(project):
    items = project.kubernetes("shop", "GET", CONFIG_MAPS)[1]["items"]
    found = {each["metadata"]["name"]: each["metadata"]["uid"] for each in items}
    return found["given"], found["own"]


def ids(project):
    return sorted((each["type"], each["id"]) for each in project.state() if "id" in each and ":Gcp" not in each["type"])


def assert_outputs_are_live(project, outputs):
    live = project.cloud.cluster("shop")
    wanted = live["endpoint"], live["masterAuth"]["clusterCaCertificate"]
    assert (outputs["endpoint"], outputs["ca_certificate"]) == wanted
    assert all(each in outputs["kubeconfig"] for each in wanted)


def test_a_provider_without_an_identifier_keeps_its_objects_and_recover_gives_it_the_new_address(project):
    declare(project)
    project.up()
    before = uids(project), ids(project)
    # Both addresses serve now, so a replacement would succeed in deleting.
    rotate(project, "start")
    result = project.up("--refresh")
    assert (uids(project), ids(project), all_writes(project)) == (*before, [])
    assert "every object of the Kubernetes provider own, which has no `cluster_identifier`" in result
    rotate(project, "nodes", "complete")
    assert "`steady-gke recover` stores the new address" in project.cli("status")
    assert "renewed" in project.cli("recover", "--yes")
    project.up("--refresh")
    assert (uids(project), ids(project), all_writes(project)) == (*before, [])
    assert_outputs_are_live(project, project.outputs())


@pytest.mark.slow
@pytest.mark.parametrize("reported", ["both", "new", "old"])
def test_up_alone_follows_each_step_when_every_provider_has_an_identifier(make_project, reported):
    project = make_project(world={"mid_rotation": reported})
    declare(project, IDENTIFIED)
    project.up()
    before = uids(project), ids(project)
    for interval, parts in (("61s", ["start"]), ("62s", ["nodes", "complete"])):
        rotate(project, *parts)
        declare(project, IDENTIFIED, interval)
        assert {step.split()[0] for step in steps(project)[0]} == {"update"}
        project.up()
        assert (uids(project), ids(project)) == before
        assert_outputs_are_live(project, project.outputs())
        masq = project.kubernetes("shop", "GET", "/api/v1/namespaces/kube-system/configmaps/ip-masq-agent")[1]
        assert interval in masq["data"]["config"]
    project.preview("--refresh", "--expect-no-changes")


@pytest.mark.slow
def test_a_refresh_at_a_closed_address_drops_nothing_and_destroy_works_after_recover(project):
    declare(project, IDENTIFIED)
    project.up()
    before = ids(project)
    rotate(project)
    assert "If so, run `steady-gke recover`" in project.refresh(ok=False)
    assert ids(project) == before
    # The Access has the first rotation's address by now, and the providers have the one before.
    rotate(project)
    project.cli("recover", "--yes")
    project.destroy()
    assert_nothing_left(project)


@pytest.mark.slow
@pytest.mark.parametrize("first", ["up", "destroy"])
def test_a_released_stack_needs_no_repair(make_project, tmp_path, first):
    project = restore(FOLDER / "format-1.json", make_project, tmp_path / "pinned")
    before = ids(project)
    rotate(project)
    if first == "up":
        project.cli("drift")
        project.cli("plan", "--fail-on", "disruptive")
        project.up()
        project.preview("--refresh", "--expect-no-changes")
        assert (ids(project), all_writes(project)) == (before, [])
        assert_outputs_are_live(project, project.outputs()["clusters"]["shop"])
    project.destroy()
    assert_nothing_left(project)
