"""Rotations of a control plane's address and CA."""

import base64

import pytest
from cryptography import x509

from steady_gke.sandbox.cloud import Cloud
from support.cloud_caller import SHOP, WORK, Refused, running


def access(caller):
    cluster = caller.gke("GET", SHOP)
    pem = base64.b64decode(cluster["masterAuth"]["clusterCaCertificate"])
    return cluster["endpoint"], x509.load_pem_x509_certificates(pem)


@pytest.mark.parametrize("reported", ["both", "new", "old"])
def test_both_addresses_serve_until_the_rotation_is_complete(reported):
    caller = running(world={"mid_rotation": reported})
    (old, old_ca), nodes = access(caller), caller.ready_nodes()
    caller.do("POST", f"{SHOP}:startIpRotation", {"rotateCredentials": True})
    between = access(caller)
    assert caller.cloud.locate(old)
    assert caller.cloud.locate(between[0])
    with pytest.raises(Refused, match='Node pool "work" requires recreation'):
        caller.gke("POST", f"{SHOP}:completeIpRotation", {})
    caller.do("PUT", WORK, {"nodeVersion": caller.gke("GET", WORK)["version"]})
    caller.do("POST", f"{SHOP}:completeIpRotation", {})
    new, new_ca = access(caller)
    assert (caller.cloud.locate(old), caller.cloud.locate(new)) == (None, (SHOP, "public"))
    assert new_ca[0].public_key() != old_ca[0].public_key()
    assert between == {"both": (new, old_ca + new_ca), "new": (new, new_ca), "old": (old, old_ca)}[reported]
    assert len(set(caller.ready_nodes()) - set(nodes)) == len(nodes)


def test_gke_recreates_the_pools_one_by_one_at_their_version_and_a_saved_cloud_goes_on():
    caller = running()
    caller.add_pool("more")
    version = caller.gke("GET", WORK)["version"]
    for step in ("start", "nodes"):
        caller.cloud.control("rotate-credentials", cluster="shop", step=step)
    cloud = Cloud.load(caller.cloud.dump(), caller.clock.now)
    assert cloud.cluster("shop") == caller.cloud.cluster("shop")
    for pool in ("work", "more"):
        assert [(each["type"], each["pool"]) for each in cloud.operations() if not each["done"]] == [
            ("UPGRADE_NODES", pool)
        ]
        caller.clock.sleep(240)
    cloud.control("rotate-credentials", cluster="shop", step="complete")
    assert cloud.pool("shop", "work")["version"] == version


def test_a_rotation_renews_a_ca_that_is_about_to_expire():
    caller = running()

    def days_left():
        return round((access(caller)[1][0].not_valid_after_utc.timestamp() - caller.clock.now()) / 86400)

    caller.cloud.control("set-ca-expiry", cluster="shop", days=20)
    assert days_left() == 20
    caller.cloud.control("rotate-credentials", cluster="shop")
    assert days_left() == 30 * 365
