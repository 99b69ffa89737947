"""What answers at a cluster's endpoints."""
