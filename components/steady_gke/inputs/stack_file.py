"""Pulumi.<stack>.yaml, read as Pulumi's CLI reads it, but with each number's spelling still in sight.

The CLI hands a program 1.3 for 1.30 and 8 for 010, so only the file can show that something was lost.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from steady_gke.data import UNKNOWN, Json
from steady_gke.errors import InvalidInput, Problem
from steady_gke.inputs.args import ClusterArgs
from steady_gke.inputs.files import odd_character, place, read_text, refusal
from steady_gke.inputs.reader import MAX_DEPTH
from steady_gke.inputs.schema import Shape

MAX_BYTES = 4 * 1024 * 1024
MAX_VALUES = 500_000
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_PLAIN_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_PLAIN_FRACTION = re.compile(r"-?(0|[1-9]\d{0,14})?\.\d{1,15}", re.ASCII)
_ANY_NUMBER = re.compile(r"[-+]?(0[xX][\da-fA-F]+|0[oO][0-7]+|0[bB][01]+|(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?)", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?\S*)?", re.ASCII)


def load_stack_file(path: Path | str) -> Json:
    """The file's `config` map, with UNKNOWN for each secret.

    Raises InvalidInput for each value under `defaults` or `clusters` that Pulumi would change in silence.
    """
    import yaml

    path = Path(path)
    text = read_text(path, MAX_BYTES)
    builder = _Builder(path)
    try:
        # Events, because composing a deeply nested file overflows libyaml's stack.
        document = builder.document(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = odd_character("".join(text.split("\n")[max(line - 2, 0) : line]))
        raise refusal(path, f"is not valid YAML: {error.problem}.{hint}", line) from None
    except yaml.YAMLError as error:
        raise refusal(path, f"is not valid YAML: {error}") from None
    if builder.problems:
        raise InvalidInput(builder.problems)
    config = document.get("config") or {} if isinstance(document, dict) else document or {}
    if not isinstance(config, dict) or not isinstance(document or {}, dict):
        raise refusal(path, "must hold a map with the key config, and a map under that.")
    return config


@cache
def _keys_by_kind() -> dict[str, set[str]]:
    kinds: dict[str, set[str]] = {"number": set(), "time": set()}

    def visit(name: str, shape: Shape) -> None:
        if shape.kind in ("whole", "number"):
            kinds["number"].add(name)
        if any("RFC 3339" in each.what for each in shape.formats):
            kinds["time"].add(name)
        for key, part in (*shape.fields.items(), *((name, part) for part in shape.parts)):
            visit(key, part)

    visit("", Shape("object", args=ClusterArgs))
    return kinds


@dataclass
class _Builder:
    path: Path
    problems: list[Problem] = field(default_factory=list)
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)
    values: int = 0

    def document(self, events: Iterator[Any]) -> Any:
        documents = [self._node(event, events, ()) for event in events if hasattr(event, "anchor")]
        if len(documents) > 1:
            raise refusal(self.path, "holds several YAML documents, and Pulumi reads only the first. Remove the ---.")
        return documents[0] if documents else None

    def _node(self, event: Any, events: Iterator[Any], keys: tuple[str, ...]) -> Any:
        kind, line, before = type(event).__name__, event.start_mark.line + 1, self.values
        if len(keys) > MAX_DEPTH:
            raise refusal(self.path, f"is nested deeper than the limit of {MAX_DEPTH} levels.", line)
        if kind == "AliasEvent" and event.anchor not in self.anchors:
            raise refusal(self.path, f"uses *{event.anchor} before that anchor is complete.", line)
        self.values += self.anchors[event.anchor][1] if kind == "AliasEvent" else 1
        if self.values > MAX_VALUES:
            raise refusal(self.path, f"holds more than the limit of {MAX_VALUES} values, aliases counted.", line)
        value: Any
        if kind == "AliasEvent":
            return self.anchors[event.anchor][0]
        if kind == "ScalarEvent":
            value = self._plain(event.value, keys, line) if event.implicit[0] else event.value
        elif kind == "SequenceStartEvent":
            value = [self._node(item, events, (*keys, keys[-1] if keys else "")) for item in _children(events)]
        else:
            value = self._mapping(events, keys)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - before)
        return value

    def _mapping(self, events: Iterator[Any], keys: tuple[str, ...]) -> Any:
        own: Json = {}
        for event in _children(events):
            line = event.start_mark.line + 1
            if type(event).__name__ != "ScalarEvent":
                raise refusal(self.path, "has a key that is not text. Look for a stray {, [ or ?.", line)
            key = event.value
            if key in own:
                self.problems.append(Problem(place(self.path, line), f"sets {key} twice. Keep one."))
            own[key] = self._node(next(events), events, (*keys, key))
        if set(own) == {"secure"}:
            return UNKNOWN
        merged = own.pop("<<", [])
        sources = merged if isinstance(merged, list) else [merged]
        if not all(isinstance(source, dict) for source in sources):
            raise refusal(self.path, "has a << that does not merge a map.")
        return {key: value for source in (*reversed(sources), own) for key, value in source.items()}

    def _plain(self, text: str, keys: tuple[str, ...], line: int) -> Any:
        if text in _WORDS:
            return _WORDS[text]
        if _PLAIN_WHOLE.fullmatch(text):
            return int(text)
        key = keys[-1] if keys else ""
        if _PLAIN_FRACTION.fullmatch(text) and (key in _keys_by_kind()["number"] or "overrides" in keys):
            return float(text)
        number = text[0] != "_" and _ANY_NUMBER.fullmatch(text.replace("_", ""))
        date = _DATE.fullmatch(text) and key not in _keys_by_kind()["time"]
        ours = len(keys) > 2 and keys[1].rpartition(":")[2] in ("defaults", "clusters")
        if ours and (number or date):
            kind = "date" if date else "number"
            message = f"{key}: Pulumi would read {text[:40]} as a {kind}, and lose its spelling. Put it in quotes."
            self.problems.append(Problem(place(self.path, line), message))
        return text


def _children(events: Iterator[Any]) -> Iterator[Any]:
    while not type(event := next(events)).__name__.endswith("EndEvent"):
        yield event
