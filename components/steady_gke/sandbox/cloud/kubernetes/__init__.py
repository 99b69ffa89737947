"""What is inside a cluster: a view for a real control plane, and a light API for runs without one."""
