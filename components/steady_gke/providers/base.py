"""The base class of the providers: it decodes properties, reports errors without a traceback, and decides the diff."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from pulumi import dynamic
from pulumi.output import Unknown

from steady_gke.clients.connection import remember_config
from steady_gke.clients.errors import redact
from steady_gke.data import UNKNOWN, Json, has_unknown
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.providers.host import gate
from steady_gke.providers.host.engine import escape_colors
from steady_gke.providers.host.process import ResourceHost, process
from steady_gke.providers.provider_change import refuse_deleting_change
from steady_gke.providers.sealing import needs_sealing, sealed, sealed_drift
from steady_gke.reconcile.core import observe
from steady_gke.reconcile.core.run_state import ClusterRunState
from steady_gke.reconcile.core.wait import Run
from steady_gke.reconcile.preflight.slips import refuse_delete_if_unnamed
from steady_gke.secrecy import PROPERTY, Secrets
from steady_gke.stored.decode import policy_of, ref_of
from steady_gke.stored.properties import CommonProps
from steady_gke.stored.this_run import THIS_RUN

P = TypeVar("P", bound=CommonProps)
Properties = Mapping[str, object]

# For how long a read in a preview or a refresh retries transient errors.
_READ_SECONDS = 90
_SECRET_CONFIG = ("gcp:accessToken", "gcp:credentials", "gcp:externalCredentials")


def decode(value: Any) -> Any:
    """Returns the value with ints and UNKNOWN. Pulumi passes every number as a float, and an unknown as an object."""
    if isinstance(value, (str, bool)):
        return value  # most are, and the check for a Mapping is slow
    if isinstance(value, Mapping):
        return {key: decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return UNKNOWN if isinstance(value, Unknown) else value


def keys_of(typed_dict: type) -> tuple[str, ...]:
    return tuple(typed_dict.__annotations__)


def moved(olds: Properties, news: Properties, key: str) -> bool:
    """Returns whether a property that identifies the resource has a new, known value.

    The engine also calls `diff` to learn what a dependency's replacement would do, and deletes if the answer is a
    replacement. It then makes the whole property unknown, which proves nothing. A preview's unknown is nested.
    """
    return news.get(key) != UNKNOWN and news.get(key) != olds.get(key)


def differs(olds: Properties, news: Properties, *keys: str) -> bool:
    return any(olds.get(key) != news.get(key) for key in keys)


def now_adopting(olds: Properties, news: Properties) -> bool:
    return policy_of(news).adopt and not policy_of(olds).adopt


def host_of(props: CommonProps) -> ResourceHost:
    return ResourceHost(process(), props["row"])


def cluster_state(props: CommonProps) -> ClusterRunState:
    """Returns what this run has learnt of the resource's cluster."""
    return process().run_state.of(ref_of(props))


def _as_failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    frames = traceback.extract_tb(error.__traceback__, limit=100)
    places = [f"{frame.filename.rpartition('steady_gke')[2].lstrip('/')}:{frame.lineno}" for frame in frames[-3:]]
    return Failure(
        Diagnosis(
            Kind.INTERNAL,
            f"{type(error).__name__}: {error}",
            evidence=(f"raised at {' > '.join(places)}",),
            next_step="Please report this. Nothing is lost: `pulumi up` continues, and `pulumi destroy` removes what "
            "was created.",
            rerun_helps=True,
        )
    )


@contextmanager
def _explained(*properties: Json) -> Iterator[None]:
    """Notes the secrets of a call's properties, and re-raises any error as its diagnosis, without them.

    The host prints an exception's class, so that is named as the heading.
    """
    row = properties[-1]["row"]
    if any(PROPERTY in each or THIS_RUN in each for each in properties):
        process().secrets[row] = process().secrets.get(row, Secrets()) | Secrets.of(*properties)
    try:
        yield
    except Exception as error:
        diagnosis = _as_failure(error).diagnosis
        heading = type(diagnosis.kind.value, (Exception,), {"__module__": "builtins"})
        raise heading(escape_colors(ResourceHost(process(), row).hide(redact(str(diagnosis))))) from None


class Provider(dynamic.ResourceProvider, Generic[P]):
    """A dynamic provider of a resource with the properties `P`. Subclasses implement the `on_` methods.

    An instance holds nothing, because state stores a pickle of it. All inputs are copied to the outputs, because
    `read` and `delete` see nothing else.
    """

    serialize_as_secret_always = False
    inputs: ClassVar[tuple[str, ...]] = ()
    """Its inputs beside the common ones. A change to any input is an update."""
    _COMMON: ClassVar[tuple[str, ...]] = keys_of(CommonProps)

    def subject(self, props: P) -> str:
        """Returns what messages call the resource."""
        return f"Cluster {props['cluster']['name']}"

    def on_check(self, olds: P | None, news: P, this_run: Json) -> None:
        """Raises to stop the run before any delete. Both sides have inputs only, and a new resource has no `olds`."""

    def decided(self, olds: P | None, news: P, this_run: Json) -> Json:
        """Returns the inputs that the provider sets itself, before `on_check`. A preview has them as outputs."""
        return {}

    def on_diff(self, olds: P, news: P) -> list[str]:
        """Returns the properties whose change replaces the resource."""
        return []

    def deletes_first(self, olds: P, news: P) -> bool:
        """Returns whether a replacement deletes the old resource before it creates the new one."""
        return True

    def has_changed(self, olds: P, news: P) -> bool:
        return differs(olds, news, *self._COMMON, *self.inputs)

    def still_exists(self, props: P, cluster: Json) -> bool:
        """Returns whether this part of the live cluster exists. Google may finish a delete that Pulumi saw fail."""
        return True

    def on_create(self, props: P) -> tuple[str, Json]:
        """Returns the id, and the outputs beside the inputs."""
        raise NotImplementedError

    def on_update(self, olds: P, news: P) -> Json:
        """Returns the outputs that change."""
        return {}

    def on_read(self, props: P) -> tuple[Json, Json] | None:
        """Returns the outputs, and the inputs that have drifted; or None if the resource is gone."""
        return {}, {}

    def on_delete(self, id_: str, props: P) -> None:
        pass

    def run(self, props: P, timeout: str, goal: str = "ready") -> Run:
        """Returns a run that ends at the user's `timeouts.create`, `update` or `delete`."""
        google = process().connect(props["connection"])
        return Run(google, host_of(props), self.subject(props), props["timeouts"][timeout], f"timeouts.{timeout}", goal)

    def reading(self, props: P) -> Run:
        """Returns a short run for reads."""
        google = process().connect(props["connection"])
        return Run(google, host_of(props), self.subject(props), _READ_SECONDS, goal="readable")

    def find_cluster(self, props: P, mark: str | None = None) -> Json | None:
        run = self.reading(props)
        return run.read(lambda: observe.cluster(run.google, ref_of(props), mark))

    def can_read(self, props: P) -> bool:
        return not has_unknown([props["connection"], props["cluster"]])

    def configure(self, req: dynamic.ConfigureRequest) -> None:
        process().prepare()
        sys.tracebacklimit = 0
        remember_config({key: value for key in _SECRET_CONFIG if (value := req.config.get(key))})

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        with _explained(_olds, news), self._needing_inputs(news):
            this_run = decode(news.pop(THIS_RUN, {}))
            if "unit" in this_run:
                process().deferred_failures.register(news["row"], this_run["unit"])
            providers, olds = process().explicit_providers, decode(_olds) or None
            if provider := this_run.get("gcp_provider"):
                providers.register(decode(news["connection"]), provider)
            news.update(self.decided(olds, providers.for_reading(olds, decode(news)), this_run))
            if olds and "old_cli" in this_run:
                refuse_deleting_change(olds, decode(news), this_run["old_cli"])
            self.on_check(olds, providers.for_reading(olds, decode(news)), this_run)
            return dynamic.CheckResult(news, [])

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        with _explained(_olds, _news), self._needing_inputs(_news):
            olds, news = decode(_olds), decode(_news)
            replaces = self.on_diff(olds, process().explicit_providers.for_reading(olds, news))
            changes = bool(replaces) or self.has_changed(olds, news) or needs_sealing(olds, news, self._input_keys)
            if not changes:
                process().deferred_failures.finished(news["row"])
                self._verify_later(olds)
            deletes_first = bool(replaces) and self.deletes_first(olds, news)
            return dynamic.DiffResult(changes, replaces, delete_before_replace=deletes_first)

    def create(self, props: Json) -> dynamic.CreateResult:
        decoded = decode(props)
        with _explained(props), self._working(decoded):
            id_, outputs = self.on_create(decoded)
            return dynamic.CreateResult(id_, sealed({**props, **outputs}, self._input_keys))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        news = decode(_news)
        with _explained(_olds, _news), self._working(news):
            kept = {key: value for key, value in _olds.items() if key not in (*self.inputs, PROPERTY)}
            outputs = {**kept, **_news, **self.on_update(decode(_olds), news)}
            self._verify_later(decode(outputs))
            return dynamic.UpdateResult(sealed(outputs, self._input_keys, Secrets.of(_olds)))

    def read(self, id_: str, props: Json) -> dynamic.ReadResult:
        with _explained(props):
            found = self.on_read(decode(props))
            if found is None:
                return dynamic.ReadResult("", {})
            outputs, drifted = found
            inputs = {key: props[key] for key in self._input_keys if key in props} | drifted
            outputs = sealed({**props, **outputs}, self._input_keys)
            return dynamic.ReadResult(id_, outputs, sealed_drift(inputs, Secrets.of(props)) if drifted else None)

    def delete(self, _id: str, _props: Json) -> None:
        with _explained(_props):
            props = decode(_props)
            self._refuse_after_failure(props)
            name, unnamed = props["row"].rpartition("::")[2], process().run_state.unnamed_clusters
            refuse_delete_if_unnamed(name, props["cluster"]["name"], unnamed)
            gate.admit_delete(process().channel, self.subject(props), props["row"])
            self.on_delete(_id, props)
            # The refresh of `up --refresh` has diffed it as unchanged, though the run then replaces it.
            cluster_state(props).assumed_to_exist.pop(self.subject(props), None)
            host_of(props).end_progress()

    @property
    def _input_keys(self) -> tuple[str, ...]:
        return (*self._COMMON, *self.inputs)

    @contextmanager
    def _needing_inputs(self, news: Json) -> Iterator[None]:
        """Explains a missing input. An old CLI leaves out each one that comes from a step which has not run."""
        try:
            yield
        except KeyError as error:
            if error.args[0] in news or error.args[0] not in self._input_keys:
                raise
            summary = "The run stops here, because a step that this resource needs has failed or was left out."
            raise Failure(Diagnosis(Kind.ENGINE, summary, next_step="Fix that, and run `pulumi up` again.")) from None

    def _refuse_after_failure(self, props: P) -> None:
        """Stops the deletes that `--continue-on-error` goes on with. What failed may have been the successor."""
        if process().failed:
            raise Failure(
                Diagnosis(
                    Kind.PROTECTED,
                    f"{self.subject(props)} is kept, because an earlier step of this run failed.",
                    evidence=tuple(f"{subject} failed" for subject in dict.fromkeys(process().failed)),
                    next_step="Fix that failure and run `pulumi up` again. It deletes once all else has succeeded.",
                )
            )

    def _verify_later(self, props: P) -> None:
        """Has the cluster's `Ready` check that this resource, which state lists, still exists."""
        if type(self).still_exists is not Provider.still_exists:
            cluster_state(props).assumed_to_exist[self.subject(props)] = partial(self.still_exists, props)

    @contextmanager
    def _working(self, props: P) -> Iterator[None]:
        host = host_of(props)
        try:
            with process().deferred_failures.work(props["row"], host):
                try:
                    yield
                except Exception as error:
                    raise _as_failure(error) from None
        except Failure:
            # Only now, so that an independent replacement can delete while the failure is deferred.
            process().failed.append(self.subject(props))
            raise
        host.end_progress()
