import pytest

from support.outcomes import all_writes, assert_nothing_left
from support.pinned_stack import FOLDER, restore


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.json")), ids=lambda file: file.stem)
def test_a_stack_of_an_earlier_release_previews_clean_refreshes_and_is_destroyed(file, make_project, tmp_path):
    project = restore(file, make_project, tmp_path / "pinned")
    components = {each["type"] for each in project.state() if each["type"].startswith("steady-gke:index:")}
    assert components >= {f"steady-gke:index:{name}" for name in ("Cluster", "NodePool", "WorkloadIdentity", "Asm")}
    project.preview("--expect-no-changes")
    project.refresh("--expect-no-changes")
    assert all_writes(project) == []
    project.destroy()
    assert_nothing_left(project)
