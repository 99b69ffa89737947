"""`upgrade_nodes` and hops under the real engine, with standalone NodePools."""

from support.outcomes import pools, program

SHOP = {
    "regional": False,
    "zones": ["europe-west4-a"],
    "create_service_account": False,
    "release_channel": "RAPID",
    "node_pools": [{"name": "work"}],
    "upgrade_nodes": True,
}


def test_every_pool_follows_three_hops_and_then_an_upgrade_by_gke(project):
    def declare(version):
        inputs = SHOP | {"kubernetes_version": version}
        lone = f"""
NodePool("own", {{"cluster": cluster}})
NodePool("held", {{"cluster": cluster, "auto_upgrade": False, "version": "{version}"}})"""
        project.program(program(f'cluster = Cluster("shop", BASE | {inputs}){lone}'))

    def versions():
        return {name: pool["version"][:4] for name, pool in pools(project).items()}

    declare("1.31")
    project.up()
    declare("1.34")
    planned = project.cli("plan").text
    assert planned.index("[hop to 1.33]") < planned.index("[pool own, before 1.34]")
    assert "cannot be undone" in planned
    project.up()
    assert versions() == {"work": "1.34", "own": "1.34", "held": "1.34"}

    project.cloud.control("auto-upgrade", cluster="shop", version="1.35.1-gke.1000", pools=False)
    project.cloud.log.clear()
    assert "Pool own of cluster shop: version" in project.cli("plan")
    project.up("--refresh")
    assert versions() == {"work": "1.35", "own": "1.35", "held": "1.34"}
    assert len(project.writes()) == 3
    project.preview("--expect-no-changes")
