project_id         = "acme-demo"
network_project_id = "acme-host"
region             = "europe-west4"
network            = "host-net"
subnetwork         = "team-nodes"
ip_range_pods      = "team-pods"
ip_range_services  = "team-services"

# GKE may not make firewall rules in the host project itself.
add_cluster_firewall_rules = true

node_pools = [
  { name = "work", machine_type = "e2-standard-4", max_count = 5 },
]
