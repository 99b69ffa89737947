"""Service accounts, policies and tokens."""
