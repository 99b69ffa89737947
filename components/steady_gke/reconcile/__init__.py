"""Observe, plan, call, wait and explain. Nothing here imports Pulumi."""
