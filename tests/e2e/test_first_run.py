"""A program that prepares a fresh project, and then makes a cluster in it."""

import pytest

from support.project import BASE

PROGRAM = f"""
import pulumi
import pulumi_gcp as gcp
from steady_gke import Cluster

api = gcp.projects.Service("gke", project="acme-demo", service="container.googleapis.com")
nodes = gcp.serviceaccount.Account("nodes", project="acme-demo", account_id="late-nodes")
account = {{"create_service_account": False, "service_account": "late-nodes@acme-demo.iam.gserviceaccount.com"}}
Cluster("shop", {BASE!r} | account, pulumi.ResourceOptions(depends_on=[api, nodes]))
"""


@pytest.mark.sandbox(world={"disabled_services": ["container.googleapis.com"]})
def test_a_program_may_switch_gke_on_and_make_the_node_account_itself(project):
    project.program(PROGRAM)
    assert "skipped the checks against Google" in project.up(preview=True)
    assert project.cloud.cluster("shop")["status"] == "RUNNING"
