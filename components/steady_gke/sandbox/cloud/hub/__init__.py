"""The fleet API: memberships, and the managed service mesh."""
