"""Validates a caller's arguments before any work starts, so that a mistake never shows halfway through a run."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from difflib import get_close_matches
from typing import Any

from steady_gke import durations
from steady_gke.automation.errors import invalid
from steady_gke.clients.settings import CREDENTIAL_KEYS
from steady_gke.inputs.parsing.reader import MAX_DEPTH

_NAME = r"\w[\w.-]{0,99}"
_IDENTITY_KEYS = (*CREDENTIAL_KEYS, "impersonateServiceAccount", "impersonateServiceAccountDelegates")
_Rule = tuple[Callable[[Any], object], str]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _has_text_keys(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(key, str) for key in value)


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0


def _is_command(value: object) -> bool:
    words = value if isinstance(value, list | tuple) else [value]
    is_text = all(_is_path(word) and "\0" not in str(word) for word in words)
    return bool(words and is_text and str(words[0]).lstrip("\ufeff").strip())


# Only a real bool will do: the string "false" is truthy.
_BOOLEAN: _Rule = (lambda value: isinstance(value, bool), "True or False")
_RULES: dict[str, _Rule] = {
    "config": (_has_text_keys, "a dict with the key `clusters`, and `defaults` if you like"),
    "backend": (
        lambda value: value is None or (_is_path(value) and value != ""),
        "a URL or a folder, or None for the one you are logged in to",
    ),
    "secrets_provider": (lambda value: isinstance(value, str | None), "text, such as gcpkms://..."),
    "gcp": (lambda value: value is None or _has_text_keys(value), "a dict of `gcp:` keys and their values"),
    "env": (
        lambda value: value is None or (_has_text_keys(value) and all(map(_is_path, value.values()))),
        "a dict of variables, with text as each value",
    ),
    "base_dir": (_is_path, "the path of a folder"),
    "folder": (lambda value: value is None or _is_path(value), "the path of a folder"),
    "allow_disruptive": _BOOLEAN,
    "preview": _BOOLEAN,
    "fail_on": (
        lambda value: isinstance(value, list | tuple | set | frozenset) and all(isinstance(v, str) for v in value),
        'a list of risks, such as ["upgrade"]',
    ),
    "stop": (
        lambda value: value is None or (hasattr(value, "is_set") and not isinstance(value, type)),
        "a threading.Event()",
    ),
    "concurrency": (_is_count, "a whole number, 1 or more"),
    "check": (
        lambda value: value is None or callable(value) or _is_command(value),
        "a command, such as ./smoke-test.sh; from Python also a list of arguments, or a function",
    ),
    "sizes": (lambda value: all(map(_is_count, value)), "whole numbers of 1 or more, as in in_waves(stacks, 1, 5)"),
}


def check(**arguments: object) -> None:
    for name, value in arguments.items():
        fits, wanted = _RULES[name]
        if not fits(value):
            raise invalid(name, f"needs {wanted}.")


def seconds_of(name: str, duration: object) -> float:
    """Reads a duration. A bare number is refused: a soak of 30 seconds must not pass for one of 30 minutes."""
    if isinstance(duration, timedelta) and duration >= timedelta():
        return duration.total_seconds()
    if isinstance(duration, str):
        with suppress(ValueError):
            return durations.seconds(duration.lstrip("\ufeff").strip())
    raise invalid(name, "needs a duration with its unit, such as 90s, 30m or 1h30m. The units are h, m and s.")


def check_on_event(on_event: Any, *parameters: str) -> None:
    check_function("on_event", on_event, *parameters)


def check_function(name: str, function: Any, *parameters: str) -> None:
    if function is None:
        return
    try:
        inspect.signature(function).bind(*parameters)
    except ValueError:
        pass  # Some built-ins, such as print, have no signature.
    except TypeError:
        raise invalid(name, f"needs a function that takes ({', '.join(parameters)}).") from None


def check_stack_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(rf"({_NAME}/){{0,2}}{_NAME}", name, re.ASCII):
        raise invalid("stack", f"{_shown(name)} is not a stack's name. Use up to 100 letters, digits, -, _ and dots.")
    return name


def check_distinct(argument: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise invalid(argument, f"name {', '.join(repeated)} more than once.")


def check_project_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
        raise invalid("project", f"{_shown(name)} is not a project's name. Use letters, digits, -, _ and dots.")


def check_gcp_keys(keys: Iterable[str]) -> None:
    """Rejects misspelt `gcp:` keys. Ignoring one that sets the credentials would run as somebody else."""
    for key in keys:
        close = get_close_matches(key, _IDENTITY_KEYS, n=1, cutoff=0.85)
        if close and close != [key]:
            raise invalid(f"gcp:{key}", f"is not a key. Did you mean {close[0]}?")
        if "_" in key:
            raise invalid(f"gcp:{key}", "is not a key. They are in camelCase, such as billingProject.")


def _shown(name: object) -> str:
    """Returns a name for an error message. Other types are not printed: a misplaced config may hold secrets."""
    return repr(name) if isinstance(name, str | None) else f"The {type(name).__name__}"


def plain_copy(value: Any, path: str, depth: int = 0) -> Any:
    """Returns a deep copy as JSON data, so that a caller who reuses a dict does not change an earlier stack."""
    if depth > 2 * MAX_DEPTH:
        raise invalid(path, "is nested too deeply, or holds itself.")
    if isinstance(value, Mapping):
        return {key: plain_copy(item, f"{path}.{key}", depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_copy(item, f"{path}[{at}]", depth + 1) for at, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float | None):
        return value
    raise invalid(path, f"is of the type {type(value).__name__}. Use only dicts, lists, text, numbers and booleans.")
