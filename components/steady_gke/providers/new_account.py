"""The resource that stands between a new service account and its grants, which pulumi-gcp would not retry."""

from steady_gke.data import Json
from steady_gke.providers.base import Provider
from steady_gke.reconcile.new_account import await_account


class NewAccountProvider(Provider):
    """`unique_id` changes when an account of the same name is made anew."""

    inputs = ("project", "email", "unique_id")

    def subject(self, props: Json) -> str:
        return f"Account {props['email']}"

    def on_create(self, props: Json) -> tuple[str, Json]:
        await_account(self.run(props, "create"), props["project"], props["email"])
        return "seen", {}

    def on_update(self, olds: Json, news: Json) -> Json:
        if olds.get("unique_id") != news.get("unique_id"):
            await_account(self.run(news, "update"), news["project"], news["email"])
        return {}
