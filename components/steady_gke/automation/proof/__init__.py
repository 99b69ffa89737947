"""What a rollout waits for between waves: a soak and a check."""
