"""Tells a write from a read before the sandbox has served it. Some of Google's reads are POSTs."""

from steady_gke.sandbox.cloud import services
from steady_gke.sandbox.cloud.kubernetes import api


def is_write(request):
    found = services.find(request)
    return found[0].writes if found else api.is_write(request)
