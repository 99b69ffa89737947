"""The provider host that the stack's program starts before it declares anything."""

PROGRAM = """
import pulumi
from steady_gke.resources.sdk_waits import start_provider_host

start_provider_host()
"""


def test_a_program_that_fails_meanwhile_shows_only_its_own_error(project):
    project.program(PROGRAM + 'raise pulumi.RunError("its own error")')
    result = project.up(ok=False)
    assert "its own error" in result
    assert not [text for text in ("dynamic:start", "Traceback", "panic") if text in result]
    project.destroy()
    assert project.state() == []
