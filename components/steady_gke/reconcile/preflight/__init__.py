"""Read-only checks, before any write, of whether the planned change can work."""
