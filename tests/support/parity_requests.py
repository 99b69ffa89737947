"""What the Terraform module sent in each recorded case, and how our requests are compared with it."""

import json
from dataclasses import dataclass
from pathlib import Path

from steady_gke import desired, inputs

FOLDER = Path(__file__).parents[1] / "data" / "parity"
CREATE_CASES = sorted(
    path.name for path in FOLDER.iterdir() if path.is_dir() and not (path / "before.tfvars.json").exists()
)


@dataclass(frozen=True)
class Case:
    name: str

    def file(self, name):
        return json.loads((FOLDER / self.name / name).read_text())

    def live(self):
        """What existed once Terraform had run, less the notes of the server that it was recorded against."""
        recorded = self.file("live.json")
        return {key: recorded[key] for key in ("clusters", "compute", "accounts", "policies", "identity_pools")}

    def raw(self):
        """The case's inputs, with Terraform's random suffix and zones written down."""
        raw = {**inputs.load_tfvars(FOLDER / self.name / "inputs.tfvars.json")}
        raw["module"] = (FOLDER / self.name / "module.txt").read_text().strip()
        drawn = self.file("requests.json")["random"]
        if suffix := drawn.get("random_string.cluster_service_account_suffix[0]"):
            raw["service_account_name"] = f"tf-gke-{raw['name'][:15]}-{suffix}"
        if zones := drawn.get("random_shuffle.available_zones[0]"):
            raw["zones"] = zones
        return raw

    def planned(self):
        settings = inputs.read_cluster(self.raw())
        return settings, desired.cluster_plan(settings, stack="dev")

    def accounts(self):
        """The accounts that existed first, and the one that the case makes."""
        return sorted({*self.file("world.json").get("service_accounts", []), self.planned()[1].service_account})

    def sent(self, method, path_end):
        requests = self.file("requests.json")["requests"]
        return [each["body"] for each in requests if each["method"] == method and each["path"].endswith(path_end)]


def leaves(value, path=""):
    """{dotted path: value} without zero values. Lists are sets, and the bootstrap pool is taken apart too."""
    if path == "nodePools":
        (value,) = value
    if isinstance(value, dict):
        found = (leaves(item, f"{path}.{key}" if path else key) for key, item in value.items())
        return {key: item for each in found for key, item in each.items()}
    if isinstance(value, list):
        value = sorted((leaves(item) if isinstance(item, dict) else item for item in value), key=_canonical)
    return {} if not value or (value == "0" and path.endswith("minimum")) else {path: value}


def _canonical(value):
    return json.dumps(value, sort_keys=True)


def differences(theirs, ours):
    """{path: (Terraform's value, ours)}"""
    theirs, ours = leaves(theirs), leaves(ours)
    return {path: (theirs.get(path), ours.get(path)) for path in theirs | ours if theirs.get(path) != ours.get(path)}
