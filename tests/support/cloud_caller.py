"""Calls the sandbox's cloud with none of the product, and checks each answer against the discovery documents."""

import json

from steady_gke.sandbox.cloud import Cloud, Request
from steady_gke.sandbox.cloud.discovery import VERSIONS, response_problems
from support.simulation import FakeClock

REGION = "projects/acme-demo/locations/europe-west4"
SHOP = f"{REGION}/clusters/shop"
WORK = f"{SHOP}/nodePools/work"
IDENTITY = {"workloadIdentityConfig": {"workloadPool": "acme-demo.svc.id.goog"}}


class Refused(Exception):
    def __init__(self, response):
        super().__init__(f"{response.status} {json.dumps(response.body, ensure_ascii=False)}".replace('\\"', '"'))
        self.body = response.body


def cluster_body(name="shop", **fields):
    ranges = {"clusterSecondaryRangeName": "pods", "servicesSecondaryRangeName": "services"}
    network = {"network": "shop-net", "subnetwork": "shop-nodes", "ipAllocationPolicy": ranges}
    body = {"name": name, **network, "nodePools": [{"name": "default-pool"}], **fields}
    return {"cluster": body}


class Caller:
    def __init__(self, *faults, control_planes=None, **world):
        self.clock = FakeClock()
        self.cloud = Cloud(self.clock.now, world=world, faults=faults, control_planes=control_planes)
        self.token = self.cloud.issue_token()

    def request(self, method, path, body=None, token=None, **query):
        token = self.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        lists = {key: value if isinstance(value, list) else [value] for key, value in query.items()}
        return Request(method, path, lists, headers, b"" if body is None else json.dumps(body).encode())

    def call(self, service, method, path, body=None, *, version="", **options):
        version = version or VERSIONS[service][0]
        response = self.cloud.handle(self.request(method, f"/{service}/{version}/{path}", body, **options))
        if response.status != 200:
            raise Refused(response)
        assert response_problems(service, method, path, response.body, version=version) == []
        return response.body

    def gke(self, method, path, body=None, **options):
        return self.call("container", method, path, body, **options)

    def kubernetes(self, method, path, body=None, endpoint="", **options):
        response = self.cloud.handle_kubernetes(SHOP, self.request(method, path, body, **options), endpoint)
        if response.status >= 400:
            raise Refused(response)
        return response.body

    def steer(self, method, path, body=None):
        response = self.cloud.handle(self.request(method, f"/sandbox/v1/{path}", body, token=""))
        return response.status, response.body

    def finish(self, operation):
        path = operation["selfLink"].split("/", 4)[4]
        while operation["status"] != "DONE":
            self.clock.sleep(15)
            operation = self.gke("GET", path)
        return operation

    def do(self, method, path, body=None, **options):
        return self.finish(self.gke(method, path, body, **options))

    def create(self, name="shop", **fields):
        return self.do("POST", f"{REGION}/clusters", cluster_body(name, **fields))

    def start_pool(self, name="work", **fields):
        return self.gke("POST", f"{SHOP}/nodePools", {"nodePool": {"name": name, "initialNodeCount": 1, **fields}})

    def add_pool(self, name="work", **fields):
        return self.finish(self.start_pool(name, **fields))

    def update(self, **fields):
        self.do("PUT", SHOP, {"update": fields})
        return self.gke("GET", SHOP)

    def ready_nodes(self):
        nodes = self.kubernetes("GET", "/api/v1/nodes")["items"]
        return [node["metadata"]["name"] for node in nodes if node["status"]["conditions"][0]["status"] == "True"]


def running(*faults, world=None, **fields):
    """A caller whose cluster `shop` has the pool `work`, with one Ready node in each of three zones."""
    caller = Caller(*faults, **(world or {}))
    caller.create(**fields)
    caller.add_pool()
    caller.clock.sleep(10)
    return caller
