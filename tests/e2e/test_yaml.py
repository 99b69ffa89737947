"""Programs in YAML. They need Pulumi's YAML host on the PATH, where `make test-current` puts it."""

import json
import shutil

import psutil
import pytest
import yaml

from support.manual import block
from support.outcomes import all_writes, assert_nothing_left, listed, pools, program, steps, urn
from support.project import BASE, eventually

pytestmark = pytest.mark.skipif(not shutil.which("pulumi-language-yaml"), reason="needs Pulumi's YAML host")

PLUGIN = "::pulumi:providers:steady-gke::"
IN_PYTHON = """
from steady_gke import WorkloadIdentity

work = {"name": "work", "machine_type": "e2-standard-4", "max_count": 5}
del BASE["ip_range_services"]
shop = Cluster("shop", BASE | {"node_pools": [work]})
NodePool("batch", {"cluster": shop, "spot": True})
orders = WorkloadIdentity("orders-api", {"cluster": shop, "roles": ["roles/pubsub.subscriber"]})
pulumi.export("kubeconfig", shop.kubeconfig)
pulumi.export("version", shop.node_pools["work"].version)
pulumi.export("member", orders.member)
"""


def write(project, text):
    (project.path / "Pulumi.yaml").write_text(text)
    project.configure(defaults=None)
    project.cli("package")


def declare(project, resources, **more):
    text = json.dumps({"name": "steady-gke", "runtime": "yaml", "resources": resources, **more})
    write(project, yaml.safe_dump(json.loads(text)))


def cluster(**inputs):
    return {"type": "steady-gke:Cluster", "properties": BASE | inputs}


def to_python(project, body):
    file = project.path / "Pulumi.yaml"
    plugins = yaml.safe_load(file.read_text())["plugins"]
    file.write_text(yaml.safe_dump({"name": "steady-gke", "runtime": "python", "plugins": plugins}))
    project.program(program(body))


@pytest.fixture(scope="module")
def snapshot(snapshot_of):
    def prepare(project):
        write(project, block("languages.md", "runtime: yaml"))
        project.up(preview=True)

    return snapshot_of(prepare)


def test_the_manuals_program_runs_under_every_command(running):
    live, outputs = pools(running), running.outputs()
    assert (live["work"]["autoscaling"]["maxNodeCount"], live["batch"]["config"]["spot"]) == (5, True)
    assert live["batch"]["config"]["serviceAccount"] == live["work"]["config"]["serviceAccount"]
    assert outputs["version"] == live["work"]["version"]
    assert outputs["member"] == "serviceAccount:orders-api@acme-demo.iam.gserviceaccount.com"
    assert running.cloud.cluster("shop")["endpoint"] in outputs["kubeconfig"]
    assert "gke-gcloud-auth-plugin" not in json.dumps(running.state())

    running.refresh("--expect-no-changes")
    assert "pool batch: ready" in running.cli("status", "--check")
    file = running.path / "Pulumi.yaml"
    file.write_text(file.read_text().replace("max_count: 5", "max_count: 6"))
    (change,) = running.cli("plan", "--json").json()["stacks"][0]["changes"]
    assert (change["before"], change["after"]) == (5, 6)
    assert all_writes(running) == []
    running.destroy()
    assert_nothing_left(running)


def test_it_previews_unchanged_from_yaml_and_from_python(running):
    running.preview("--expect-no-changes")
    before = {each["urn"]: each.get("inputs") for each in running.state() if PLUGIN not in each["urn"]}
    to_python(running, IN_PYTHON)
    running.up("--expect-no-changes", preview=True)
    assert {each["urn"]: each.get("inputs") for each in running.state()} == before
    assert all_writes(running) == []


def test_secrets_and_unknowns_cross_inside_an_input(project):
    work = {"name": "work", "machine_type": "${machine}", "service_account": "${data.service_account}"}
    labels = {"team": {"fn::secret": "hunter-team"}, "env": "test"}
    shop = cluster(node_pools=[work], cluster_resource_labels=labels)
    data = cluster(node_pools=[], service_account_name="nodes-1")
    declare(project, {"data": data, "shop": shop}, config={"machine": {"type": "string", "secret": True}})
    project.pulumi("config", "set", "--secret", "machine", "e2-highmem-2")
    assert "create Pool shop/shop/work" in steps(project)[0]
    shown = project.up("--diff")

    config = pools(project)["work"]["config"]
    assert (config["machineType"], config["serviceAccount"][:8]) == ("e2-highmem-2", "nodes-1@")
    assert project.cloud.cluster("shop")["resourceLabels"]["team"] == "hunter-team"
    assert not any(each in json.dumps(project.state()) + shown.text for each in ("hunter", "highmem"))
    assert listed(project, "ControlPlane")["shop/shop"]["inputs"]["body"]["resourceLabels"]["env"] == "test"
    assert urn(project, "Ready", "data/data") in listed(project, "Pool")["shop/shop/work"]["dependencies"]


def diagnosis(result):
    text = result.text[result.text.rindex("Invalid input: ") :]
    return [line.strip() for line in text[: text.index("A rerun can help")].splitlines()]


def test_bad_inputs_read_as_in_python(project):
    inputs = {"region": "Europe", "node_pools": [{"name": "work", "min_count": 9, "max_count": 2}]}
    declare(project, {"shop": cluster(**inputs)})
    from_yaml = project.up(ok=False)
    to_python(project, f"Cluster('shop', BASE | {inputs!r})")
    assert diagnosis(from_yaml) == diagnosis(project.up(ok=False))
    assert ("shop.region: " in from_yaml, "Traceback" in from_yaml, all_writes(project)) == (True, False, [])


def test_a_list_whose_entries_are_commented_out_deletes_nothing(running):
    file = running.path / "Pulumi.yaml"
    file.write_text(file.read_text().replace("- {name: work", "# {name: work").replace("  version: ", "  # version: "))
    assert "shop.node_pools" in running.up(ok=False)
    assert all_writes(running) == []


def test_a_cluster_outlasts_a_successor_that_is_skipped_for_another_providers_failure(running):
    declare(running, {"store": cluster()})
    running.cloud.add_fault("fail:service=iam,method=POST,path=/serviceAccounts$,status=403,times=0")
    running.up("--continue-on-error", ok=False)
    assert all_writes(running) == ["POST projects/acme-demo/serviceAccounts"]


def test_a_failure_spares_the_other_cluster_and_a_kill_is_recovered(project):
    declare(project, {name: cluster(node_pools=[{"name": f"{name}-pool"}]) for name in ("shop", "data")})
    project.cloud.add_fault("stockout:on=pool,pool=data-pool,times=1,delete=works")
    failed = project.up(ok=False)
    assert "Pool data-pool of cluster data could not be created" in failed
    assert ("Traceback" in failed, list(listed(project, "Ready"))) == (False, ["shop/shop"])

    project.cloud.add_fault("hold:method=POST,service=container")
    run = project.start_up()
    run.until(lambda: project.cloud.holding)
    run.kill()
    project.cloud.clear_faults()
    project.cloud.release()
    eventually(lambda: not ours_among(run.processes()))
    project.cli("recover", "--yes")
    project.up()
    assert (pools(project, "data")["data-pool"]["status"], project.pending()) == ("RUNNING", [])


def ours_among(ids):
    lines = [each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"]) if each.pid in ids]
    return [line for line in lines if {"steady_gke.package", "pulumi.dynamic"} & set(line)]


def edit(project, change):
    file = project.path / "Pulumi.yaml"
    written = yaml.safe_load(file.read_text())
    change(written["resources"])
    file.write_text(yaml.safe_dump(written))


def test_a_rename_and_options_write_nothing_to_the_cloud(running):
    def change(resources):
        shop = resources["shop"]
        shop["properties"] |= {"name": "shop", "cluster_resource_labels": {"team": "web"}}
        options = {"ignoreChanges": ["cluster_resource_labels"], "customTimeouts": {"update": "7m"}}
        shop |= {"name": "store", "options": options | {"aliases": [running.urn("index:Cluster::shop")]}}

    edit(running, change)
    running.up()
    assert listed(running, "ControlPlane")["store/shop"]["inputs"]["timeouts"]["update"] == 7 * 60
    assert all_writes(running) == []


def test_a_pool_that_names_a_cluster_of_the_program_is_refused(running):
    names = {"project_id": "acme-demo", "location": "europe-west4", "cluster_name": "shop"}
    edit(running, lambda resources: resources["batch"].update(properties=names))
    assert "batch.cluster_name: names a Cluster of this program" in running.up(ok=False)
    assert all_writes(running) == []


def test_the_other_components_and_what_two_clusters_share(project):
    shared = {"node_pools": [{"name": "work"}], "workload_identities": [{"name": "orders", "roles": ["roles/viewer"]}]}
    attached = {"mesh": ("Asm", "${shop}"), "fleet": ("FleetMembership", "${data}"), "auth": ("ClusterAuth", "${data}")}
    resources = {name: cluster(**shared) for name in ("shop", "data")} | {
        name: {"type": f"steady-gke:{kind}", "properties": {"cluster": of}} for name, (kind, of) in attached.items()
    }
    outputs = {"email": '${shop.workload_identities["orders"].gcp_service_account.email}', "host": "${auth.host}"}
    declare(project, resources, outputs=outputs | {"mesh": "${mesh.wait}", "fleet": "${fleet.location}"})
    project.up()
    assert project.outputs() == {
        "email": "orders@acme-demo.iam.gserviceaccount.com",
        "host": f"https://{project.cloud.cluster('data')['endpoint']}",
        "mesh": True,
        "fleet": "global",
    }
    project.preview("--expect-no-changes")
    project.pulumi("schema", "check", "-", input=project.cli("package", "--schema").stdout)
    project.destroy()
    assert_nothing_left(project)
    assert "orders@" not in json.dumps(project.cloud.inventory())
