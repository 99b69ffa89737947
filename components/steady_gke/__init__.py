"""GKE through Pulumi: waits for what is really true, says why when it is not, and picks up where it stopped."""
