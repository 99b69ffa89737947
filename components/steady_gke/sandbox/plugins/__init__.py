"""Stand-ins for Pulumi's `gcp` and `kubernetes` plugins. Each is a program of its own, which the engine starts."""
