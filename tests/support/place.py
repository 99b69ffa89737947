"""The inputs that place a cluster in the sandbox's default world."""

PLACE = {
    "project_id": "acme-demo",
    "region": "europe-west4",
    "network": "shop-net",
    "subnetwork": "shop-nodes",
    "ip_range_pods": "pods",
    "ip_range_services": "services",
}
