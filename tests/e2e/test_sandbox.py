"""The sandbox and its stand-in plugins under the real engine."""

import sysconfig

import pytest

from support.project import BASE, Run

PROGRAM = """
import pulumi, pulumi_gcp as gcp
account = gcp.serviceaccount.Account("robot", project="acme-demo", display_name=pulumi.Output.secret("Hidden"))
gcp.projects.IAMMember("view", project="acme-demo", role="roles/viewer", member=account.member)
pulumi.export("email", account.email)
pulumi.export("title", account.display_name)
"""
STACK_FILE = "# Laid out by hand.\n\nconfig:\n  plain:list: [a,   b]\n"


def test_a_plain_project_comes_up_in_a_new_sandbox_and_its_files_stay_as_they_were(tmp_path, thrifty_environ):
    folder = tmp_path / "plain"
    folder.mkdir()
    files = {"Pulumi.yaml": "name: plain\nruntime: python\n", "Pulumi.test.yaml": STACK_FILE, "__main__.py": PROGRAM}
    for name, text in files.items():
        (folder / name).write_text(text)
    environ = thrifty_environ | {"PATH": f"{sysconfig.get_path('scripts')}:{thrifty_environ['PATH']}"}

    def sandboxed(*command):
        options = ["--dir", tmp_path / "box", "--speed", "1000", "--kubernetes", "light"]
        return Run(["steady-gke", "sandbox", "run", *options, "--", *command], folder, environ).wait(ok=True)

    assert "3 created" in sandboxed("pulumi", "up", "--yes")
    outputs = sandboxed("pulumi", "stack", "output", "--json").json()
    assert outputs["email"].endswith("@acme-demo.iam.gserviceaccount.com")
    assert outputs["title"] == "[secret]"
    assert "3 unchanged" in sandboxed("pulumi", "preview", "--refresh", "--expect-no-changes")
    assert {file.name: file.read_text() for file in folder.iterdir() if file.is_file()} == files


def test_a_snapshot_continues_in_a_copy(snapshot_of, make_project):
    project = make_project(snapshot_of(lambda first: (first.program(PROGRAM), first.up())))
    assert project.urn("robot").endswith("Account::robot")
    project.destroy()
    assert [entry.method for entry in project.writes()] == ["POST", "DELETE"]
    assert project.state() == []


IN_CLUSTER = """
import pulumi, pulumi_kubernetes as k8s
from steady_gke import Cluster
cluster = Cluster("shop", %r)
provider = k8s.Provider("shop", kubeconfig=cluster.kubeconfig, cluster_identifier=cluster.cluster_id)
if not pulumi.Config().get_bool("bare"):
    there = pulumi.ResourceOptions(provider=provider)
    space = k8s.core.v1.Namespace("space", metadata={"name": "orders"}, opts=there)
    k8s.core.v1.ServiceAccount("api", metadata={"name": "api", "namespace": space.metadata.name}, opts=there)
    k8s.core.v1.NamespacePatch("label", metadata={"name": "default", "labels": {"team": "shop"}}, opts=there)
"""


@pytest.mark.kubernetes_plugin
def test_the_kubernetes_plugin_writes_and_takes_back(project):
    def look(path):
        return project.kubernetes("shop", "GET", f"/api/v1/namespaces/{path}")

    project.program(IN_CLUSTER % BASE)
    project.up(preview=True)
    assert look("orders/serviceaccounts/api")[0] == 200
    assert look("default")[1]["metadata"]["labels"]["team"] == "shop"
    (provider,) = (resource for resource in project.state() if resource["type"] == "pulumi:providers:kubernetes")
    assert "ciphertext" in provider["inputs"]["kubeconfig"]
    project.preview("--refresh", "--expect-no-changes")

    project.configure(config={"steady-gke:bare": True})
    project.up()
    assert look("orders")[0] == 404
    assert "team" not in look("default")[1]["metadata"].get("labels", {})
