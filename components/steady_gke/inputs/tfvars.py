"""Terraform's .tfvars and .tfvars.json files. Like Terraform, this takes values and no expressions."""

import json
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steady_gke.data import Json
from steady_gke.inputs.files import odd_character, read_text, refusal
from steady_gke.inputs.reader import MAX_DEPTH
from steady_gke.inputs.scalars import shown

if TYPE_CHECKING:
    from lark import Tree

MAX_BYTES = 256 * 1024
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels."
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_TEMPLATE = re.compile(r"(?<!\$)\$\{|(?<!%)%\{")
_EXPRESSION = "holds an expression, and only plain values can be read. Write its result in its place."


class _Unreadable(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def load_tfvars(path: Path | str) -> Json:
    """The values in a file, as raw inputs. Raises InvalidInput, with the line where it is known."""
    path = Path(path)
    text = read_text(path, MAX_BYTES)
    try:
        return _from_json(text) if path.suffix.lower() == ".json" else _from_hcl(text)
    except _Unreadable as error:
        raise refusal(path, str(error), error.line) from None
    except RecursionError:
        raise refusal(path, _TOO_DEEP) from None


def _unique_keys(pairs: Iterable[tuple[str, Any]], line: int | None = None) -> Json:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise _Unreadable(f"sets {shown(key)} twice. Keep one.", line)
        result[key] = value
    return result


def _from_json(text: str) -> Json:
    if not text.strip():
        raise _Unreadable("is empty. Write {} for no inputs.")
    try:
        values = json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        raise _Unreadable(
            f"is not valid JSON at column {error.colno}: {error.msg}. JSON allows no comment and no final comma.",
            error.lineno,
        ) from None
    except ValueError:
        raise _Unreadable("holds a number with too many digits.") from None
    if not isinstance(values, dict):
        raise _Unreadable(f"must hold one object with the inputs, but holds {shown(values)}.")
    _check_depth(values, 0)
    values.pop("//", None)  # Terraform's way to write a comment in JSON
    return values


def _check_depth(value: object, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _Unreadable(_TOO_DEEP)
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_depth(item, depth + 1)


def _from_hcl(text: str) -> Json:
    # hcl2.loads would hide repeated keys and hand expressions back as text, so this reads its parse tree.
    import hcl2
    from lark.exceptions import UnexpectedInput

    try:
        (body,) = _subtrees(hcl2.parses_to_tree(text))
    except UnexpectedInput as error:
        raise _Unreadable(_syntax_error(text, error.line, error.column), max(error.line, 1)) from None
    for item in _subtrees(body):
        if item.data != "attribute":
            message = "holds a block, but a tfvars file has only `name = value` lines. Keep just the module's inputs."
            raise _Unreadable(message, item.meta.line)
    return _unique_keys(_entry(item, 1) for item in _subtrees(body))


def _syntax_error(text: str, line: int, column: int) -> str:
    rest = "".join(text.split("\n")[line - 1 : line])[max(column - 1, 0) :]
    if not rest:
        return "is not valid HCL: it ends too soon. Look for a missing value, bracket or quote."
    return f"is not valid HCL at column {column}, from {shown(rest)}.{odd_character(rest[0])}"


def _subtrees(tree: "Tree[Any]") -> list["Tree[Any]"]:
    return [each for each in tree.children if getattr(each, "data", "new_line_or_comment") != "new_line_or_comment"]


def _entry(tree: "Tree[Any]", depth: int) -> tuple[str, Any]:
    key, value = _subtrees(tree)
    while key.data in ("object_elem_key", "expr_term") and len(key.children) == 1:
        (key,) = _subtrees(key)
    bare = key.data in ("identifier", "keyword", "literal_value", "int_lit")
    return str(key.children[0] if bare else _value(key, depth)), _value(value, depth)


def _value(tree: "Tree[Any]", depth: int) -> Any:
    line, parts, token = tree.meta.line, _subtrees(tree), str(tree.children[0]) if tree.data != "expr_term" else ""
    if depth > MAX_DEPTH:
        raise _Unreadable(_TOO_DEEP, line)
    match tree.data:
        case "expr_term" if len(parts) == 1:
            return _value(parts[0], depth)
        case "tuple":
            return [_value(part, depth + 1) for part in parts]
        case "object":
            return _unique_keys((_entry(part, depth + 1) for part in parts), line)
        case "literal_value":
            return json.loads(token)
        case "int_lit" | "float_lit":
            return int(token) if tree.data == "int_lit" and len(token) < 20 else float(token)
        case "unary_op" if token == "-" and type(number := _value(parts[0], depth)) in (int, float):
            return -number
        case "string" if not any(_subtrees(part) for part in parts):
            return _string("".join(str(part.children[0]) for part in parts), line)
        case "heredoc_template" | "heredoc_template_trim":
            body = "".join(f"{each}\n" for each in token.split("\n")[1:-2])
            return _literal(textwrap.dedent(body) if token.startswith("<<-") else body, line)
        case "identifier":
            raise _Unreadable(
                f"has the bare word {token}. Text needs quotes; true, false and null are lower-case.", line
            )
    raise _Unreadable(_EXPRESSION, line)


def _string(source: str, line: int) -> str:
    def unescaped(found: re.Match[str]) -> str:
        code = found[1]
        if code in _ESCAPES:
            return _ESCAPES[code]
        if len(code) > 1 and (point := int(code[1:], 16)) <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
            return chr(point)
        raise _Unreadable(f"has the unknown escape \\{code}. Write a backslash as \\\\.", line)

    if "\n" in source:
        raise _Unreadable("has a quote that is not closed on its line. For several lines, use a heredoc.", line)
    return re.sub(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", unescaped, _literal(source, line))


def _literal(template: str, line: int) -> str:
    if _TEMPLATE.search(template):
        raise _Unreadable(f"{_EXPRESSION} A literal ${{ is written $${{.", line)
    return template.replace("$${", "${").replace("%%{", "%{")
