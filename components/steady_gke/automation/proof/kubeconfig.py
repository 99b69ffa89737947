"""The kubeconfig of a check. It names files that hold access tokens, so it works from any folder and environment."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from steady_gke.automation.errors import typed_errors
from steady_gke.automation.proof.live_stack import Entrance
from steady_gke.automation.reading import read_only_run
from steady_gke.clients.errors import ClientError
from steady_gke.clients.kubeconfig import context_name, merged_kubeconfig
from steady_gke.errors import Failure

_RENEW_SECONDS = 10.0


class Kubeconfig:
    def __init__(self, folder: Path, entrances: Sequence[Entrance]) -> None:
        """Writes it into `folder`, which must be private."""
        self.path = folder / "kubeconfig"
        self.contexts = [context_name(each.cluster) for each in entrances]
        self.tokens: set[str] = set()
        """Every token that it has held."""
        self._files = {folder / f"token-{number}": each for number, each in enumerate(entrances)}
        self._held: dict[Path, str] = {}
        self._renewed_at = time.monotonic()
        with typed_errors():
            for file, each in self._files.items():
                run = read_only_run(each.google, f"The access token for cluster {each.cluster.name}")
                self._hold(file, run.read(each.google.tokens.current).value)
        users = [(each.cluster, each.route, {"tokenFile": str(file)}) for file, each in self._files.items()]
        _write(self.path, merged_kubeconfig(users))

    def renew(self) -> None:
        """Replaces the tokens that are about to expire. It may be called as often as you like."""
        if time.monotonic() - self._renewed_at < _RENEW_SECONDS:
            return
        for file, each in self._files.items():
            # The old token may outlast the check, and the next call tries again.
            with suppress(ClientError, Failure):
                self._hold(file, each.google.tokens.current().value)
        self._renewed_at = time.monotonic()

    def _hold(self, file: Path, token: str) -> None:
        if self._held.get(file) != token:
            self.tokens.add(token)
            _write(file, token)
            self._held[file] = token


def _write(file: Path, text: str) -> None:
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(text, "utf-8")
    draft.replace(file)
