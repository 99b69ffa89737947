"""Which states `status --all` decrypts, and when `status` reads one again."""

import json

import pytest

from steady_gke.automation import status
from steady_gke.automation.pulumi_cli.state import State
from steady_gke.automation.pulumi_cli.status_state import export_for_status
from steady_gke.automation.pulumi_cli.workspace import Workspace
from steady_gke.data import SECRET_SIGNATURE
from steady_gke.stored.kinds import COMPONENT_PREFIX

IDENTITY = f"{COMPONENT_PREFIX}WorkloadIdentity$"


def entry(types, name="it", **more):
    return {"urn": f"urn:pulumi:dev::p::{types}::{name}", "type": types.rpartition("$")[2], "custom": True, **more}


@pytest.mark.parametrize(
    ("types", "name", "decrypts"),
    [
        ("pulumi:providers:gcp", "prod", True),
        (IDENTITY + "gcp:serviceaccount/account:Account", "orders", True),
        ("pulumi:providers:gcp", "default_10_2_0", False),
        (IDENTITY + "pulumi:providers:kubernetes", "orders", False),
        ("gcp:sql/user:User", "admin", False),
    ],
)
def test_only_a_secret_that_status_reads_is_decrypted(monkeypatch, tmp_path, types, name, decrypts):
    def pulumi(_, *arguments):
        value = {"plaintext": '"hunter2"'} if "--show-secrets" in arguments else {"ciphertext": "v1:x"}
        return json.dumps({"deployment": {"resources": [entry(types, name, inputs={"key": SECRET_SIGNATURE | value})]}})

    monkeypatch.setattr(Workspace, "pulumi", pulumi)
    (resource,) = export_for_status(Workspace(tmp_path, "dev", {})).resources
    assert resource.inputs == ({"key": "hunter2"} if decrypts else {})


@pytest.mark.parametrize(("has_ended", "activity"), [(True, "idle"), (False, "killed")])
def test_a_run_that_ends_before_the_locks_are_read_was_not_killed(monkeypatch, tmp_path, has_ended, activity):
    during = State({"deployment": {"pending_operations": [{"type": "creating", "resource": entry("a:b:C")}]}})
    monkeypatch.setattr(status, "locks_of", lambda *_, **__: ())
    monkeypatch.setattr(Workspace, "export", lambda _: State({}) if has_ended else during)
    assert status.of_stack(Workspace(tmp_path, "dev", {}), during).activity == activity
