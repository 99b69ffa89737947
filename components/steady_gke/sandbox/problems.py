"""The error that the sandbox shows to its user."""


class SandboxError(Exception):
    """The sandbox cannot start or go on. The text says why, and what to do."""
