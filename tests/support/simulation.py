"""The product's clients against the sandbox's cloud, in one process and on a fake clock."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

import requests
from requests.adapters import BaseAdapter

from steady_gke.clients.google import Google
from steady_gke.clients.tokens import Token, Tokens
from steady_gke.sandbox.cloud import Cloud, DropConnection, Request
from steady_gke.sandbox.cloud.discovery import VERSIONS

HOST = "google.localhost"
ENDPOINTS = {service: f"http://{HOST}/{service}/{versions[0]}/" for service, versions in VERSIONS.items()}


class FakeClock:
    def __init__(self, start=1_800_000_000.0):
        self.start = self._now = start

    def now(self):
        return self._now

    def monotonic(self):
        """The product's clock. As in production, it cannot be compared with Google's timestamps."""
        return self.elapsed + 5000

    def sleep(self, seconds):
        self._now += max(seconds, 0)

    @property
    def elapsed(self):
        return self._now - self.start


class CloudAdapter(BaseAdapter):
    """Hands each request to the cloud, or to the light Kubernetes API of the cluster that has the address."""

    def __init__(self, cloud):
        super().__init__()
        self._cloud = cloud

    def send(self, request, **_):
        url = urlsplit(request.url)
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        message = Request(request.method, unquote(url.path), parse_qs(url.query), dict(request.headers), body)
        try:
            if url.netloc == HOST:
                answer = self._cloud.handle(message)
            elif found := self._cloud.locate(url.netloc):
                answer = self._cloud.handle_kubernetes(found[0], message, found[1])
            else:
                raise DropConnection("Connection refused")
        except DropConnection as error:
            raise requests.ConnectionError(str(error), request=request) from None
        response = requests.Response()
        response.status_code, response.request, response.url = answer.status, request, request.url
        is_text = isinstance(answer.body, str)
        response.headers["Content-Type"] = "text/plain" if is_text else "application/json"
        response._content = (answer.body if is_text else json.dumps(answer.body)).encode()
        return response

    def close(self):
        """There is no connection."""


class Simulation:
    """`.google` renews its token when it must. `client(fixed_token=True)` gives one that cannot."""

    def __init__(self, world=None, faults=(), seed=0):
        self.clock = FakeClock()
        self.cloud = Cloud(self.clock.now, world=world, faults=faults, seed=seed)
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.adapters.clear()
        self.session.mount("", CloudAdapter(self.cloud))
        self.google = self.client()

    def client(self, *, fixed_token=False, **options):
        renewing = Tokens(lambda: Token(self.cloud.issue_token(), "the simulation"), self.clock.now)
        return Google(self.cloud.issue_token() if fixed_token else renewing, ENDPOINTS, session=self.session, **options)

    def writes(self, *, attempts=False):
        """The writes that took effect; with `attempts`, the refused ones too. `cloud.log.clear()` starts afresh."""
        return [entry for entry in self.cloud.log if entry.write and (attempts or entry.applied)]

    def cluster(self, name):
        return self.cloud.cluster(name)

    def pools(self, cluster):
        return {pool["name"]: pool for pool in (self.cluster(cluster) or {}).get("nodePools", ())}

    def pool(self, cluster, name):
        return self.cloud.pool(cluster, name)
