"""Google's APIs and the Kubernetes API as plain JSON over HTTPS: one bounded attempt per call, with typed errors."""
