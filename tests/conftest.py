"""Fixtures for the tests that run the real Pulumi CLI. None is imported or started until a test asks."""

import contextlib
import itertools
import os
import shutil
import tempfile

import pytest


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "kubernetes_plugin: writes through pulumi-kubernetes, with the real plugin if one is named"
    )
    config.addinivalue_line("markers", "gcp_plugin: `make test-provider` runs it with Terraform's google provider")


@pytest.fixture(scope="session", autouse=True)
def _own_temporary_folder(tmp_path_factory):
    """Points TMPDIR into pytest's folders, so that what Pulumi's SDK and killed commands leave is cleaned up."""
    folder = str(tmp_path_factory.mktemp("tmp", numbered=False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        yield


@pytest.fixture(scope="session")
def thrifty_environ(tmp_path_factory):
    from steady_gke.sandbox.kubernetes import planes
    from support.project import thrifty_environment

    # A snapshot's clusters need their ports back, so no two workers draw from the same ones.
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    planes.PORTS = planes.PORTS[worker :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))]
    return thrifty_environment(tmp_path_factory.mktemp("thrift"))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from support.bucket import S3Server

    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def backend(request):
    """A project's options for its backend: a folder, unless the test is parametrized with an indirect "s3"."""
    return {"s3_server": request.getfixturevalue("s3_server")} if getattr(request, "param", None) == "s3" else {}


@pytest.fixture
def make_project(request, tmp_path, thrifty_environ, backend):
    """`make_project(snapshot=None, **sandbox_options)` opens a project until the end of the test."""
    from support.project import Project

    numbers = itertools.count()
    real_plugin = request.node.get_closest_marker("kubernetes_plugin") and os.environ.get(
        "STEADY_GKE_KUBERNETES_PLUGIN"
    )

    def make(snapshot=None, **options):
        root = tmp_path / f"project-{next(numbers)}"
        if snapshot:
            shutil.copytree(snapshot, root, ignore=shutil.ignore_patterns("run-*", "*:0"))
        elif real_plugin:
            options.setdefault("kubernetes", "real")
        return projects.enter_context(Project(root, thrifty_environ, **backend | options))

    with contextlib.ExitStack() as projects:
        yield make


@pytest.fixture
def project(request, make_project):
    marker = request.node.get_closest_marker("sandbox")
    return make_project(**(marker.kwargs if marker else {}))


@pytest.fixture
def running(snapshot, make_project):
    """A copy of the test module's `snapshot`, with an empty request log."""
    project = make_project(snapshot)
    project.cloud.log.clear()
    return project


@pytest.fixture(scope="session")
def snapshot_of(tmp_path_factory, thrifty_environ):
    """`snapshot_of(prepare, **sandbox_options)` runs `prepare(project)`, and returns a snapshot for `make_project`."""
    from support.project import Project

    def freeze(prepare, **options):
        root = tmp_path_factory.mktemp("snapshot")
        with Project(root, thrifty_environ, **options) as project:
            prepare(project)
        return root

    return freeze
