"""Times the validation of stack configs of 50 and 500 clusters, each with three pools.

python tools/bench_validation.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from steady_gke import inputs

ROUNDS = 5
DEFAULTS = {
    "module": "private-cluster",
    "project_id": "acme-prod",
    "region": "europe-west4",
    "network": "shared",
    "subnetwork": "nodes",
    "ip_range_pods": "pods",
    "cluster_resource_labels": {"env": "prod"},
    "master_authorized_networks": [{"cidr_block": "198.51.100.0/24", "display_name": "office"}],
}
CLUSTER = {
    "node_pools": [
        {"name": name, "machine_type": "n2-standard-8", "max_count": "10"} for name in ("system", "web", "batch")
    ],
    "node_pools_labels": {"all": {"tier": "shared"}},
    "node_pools_taints": {"batch": [{"key": "dedicated", "value": "batch", "effect": "NO_SCHEDULE"}]},
}
FIRST_USE = f"""
import time
start = time.process_time()
from steady_gke import inputs
inputs.read_cluster({ {"name": "shop", **DEFAULTS, **CLUSTER}!r})
print(time.process_time() - start)
"""


def validate(count: int) -> float:
    clusters = {f"shop-{number}": CLUSTER for number in range(count)}
    start = time.process_time()
    inputs.read_clusters(inputs.read_stack(DEFAULTS, clusters, Path()))
    return time.process_time() - start


def first_use() -> float:
    return float(subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, check=True).stdout)


def main() -> None:
    print(f"CPU time, median of {ROUNDS} rounds")
    print(f"import and first cluster: {statistics.median(first_use() for _ in range(ROUNDS)) * 1000:.0f} ms")
    for count in (50, 500):
        print(f"{count} clusters: {statistics.median(validate(count) for _ in range(ROUNDS)) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
