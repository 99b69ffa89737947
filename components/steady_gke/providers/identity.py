"""The resource that exists once a workload identity works."""

from steady_gke.data import UNKNOWN, Json
from steady_gke.errors import InvalidInput, Problem
from steady_gke.providers.access import FollowsCluster
from steady_gke.providers.base import BOARD, policy_of, ref_of
from steady_gke.reconcile.identity import Identity, await_identity

_HAND_OVER = {
    "use_existing_gcp_sa": "First list it in `imports` and run `up`; then it stays. Or set this to false, and the "
    "identity holds the account itself.",
    "use_existing_k8s_sa": "First run `up` with the annotation on (`annotate_k8s_sa`, no `direct_grants`); then it "
    "stays.",
}


class IdentityReadyProvider(FollowsCluster):
    """Checks again when `identity` or `after` changes.

    By their switch, `makes` names its accounts that this stack would delete, and `borrows` those that it does not make.
    """

    inputs = ("cluster_id", "policy", "identity", "after", "makes", "borrows")

    def subject(self, props: Json) -> str:
        return "Workload identity {namespace}/{name}".format_map(props["identity"])

    def on_check(self, olds: Json, news: Json, this_run: Json) -> None:
        for switch, name in olds.get("makes", {}).items():
            if name != UNKNOWN and isinstance(news["borrows"], dict) and news["borrows"].get(switch) == name:
                message = f"would delete {name}, which this stack made and this identity borrows. {_HAND_OVER[switch]}"
                raise InvalidInput([Problem(switch, message)])

    def on_create(self, props: Json) -> tuple[str, Json]:
        self._await(props, "create")
        return ref_of(props).path, {}

    def on_update(self, olds: Json, news: Json) -> Json:
        if any(olds.get(key) != news.get(key) for key in ("cluster_id", "identity", "after")):
            self._await(news, "update")
        return {}

    def _await(self, props: Json, timeout: str) -> None:
        await_identity(self.run(props, timeout), ref_of(props), Identity(**props["identity"]), policy_of(props), BOARD)
