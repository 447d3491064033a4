"""From a file to `Settings`, or to one message that gives each mistake's key and cure."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import Table
from steadywatch.agent.settings.model import Settings
from steadywatch.toml_file import read_tables

_MOST_MISTAKES = 20

_CURES = {
    "missing": "is missing: add it",
    "string_type": "write text, in quotes",
    "string_too_short": "is empty: fill it in, or remove it",
    "too_short": "is empty: list at least one",
    "bool_type": "write true or false, without quotes",
    "int_type": "write a whole number, without quotes",
    "float_type": "write a number, without quotes",
    "finite_number": "write a finite number",
    "literal_error": "write {expected}",
    "greater_than": "write a number above {gt:g}",
    "greater_than_equal": "write {ge} or more",
    "less_than_equal": "write {le} or less",
    "model_type": "must be a table: write [{key}] on a line, and its keys below it",
    "dict_type": 'must hold tables: write [{key}."NAME"] on a line, and its keys below it',
    "value_error": "{error}",
}


def load_settings(path: Path | str) -> Settings:
    """Read and validate the file. It reads no secret and no certificate."""
    try:
        tables = read_tables(Path(path))
    except OSError as error:
        raise UserError(f"cannot read the settings {path} ({error.strerror}): give the path of a TOML file") from None
    except ValueError as error:
        raise UserError(str(error)) from None
    return parse_settings(tables, Path(path).absolute().parent, source=str(path))


def parse_settings(tables: Mapping[str, Any], folder: Path = Path(), source: str = "the settings") -> Settings:
    """Validate what a TOML file would hold. Relative paths start from `folder`."""
    try:
        return Settings.model_validate(dict(tables), context={"folder": folder})
    except ValidationError as error:
        details = error.errors()
    # A list whose only entry is wrong is also reported as too short.
    parents = {detail["loc"][:-1] for detail in details}
    mistakes = [_explain(each) for each in details if each["type"] != "too_short" or each["loc"] not in parents]
    if len(mistakes) == 1:
        raise UserError(f"{source}: {mistakes[0]}")
    raise UserError("\n  ".join([f"{len(mistakes)} mistakes in {source}:", *mistakes[:_MOST_MISTAKES]]))


def _explain(detail: ErrorDetails) -> str:
    key = _key(detail["loc"])
    if detail["type"] == "extra_forbidden":
        cure = f"unknown key: {_instead(detail['loc'], detail['input'])}"
    elif detail["type"] in _CURES:
        cure = _CURES[detail["type"]].format(key=key, **detail.get("ctx", {}))
    else:
        cure = detail["msg"]
    return f"{key}: {cure}" if key else cure


def _key(location: Sequence[int | str]) -> str:
    """As the file spells it. Entries of a list count from 1."""
    parts = [
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'
        for part in location
    ]
    return "".join(parts).removeprefix(".")


def _instead(location: Sequence[int | str], value: object) -> str:
    *parents, name = map(str, location)
    known = _keys_at(location[:-1])
    if f"{name}_env" in known:
        return f"secrets stay out of the settings: use {name}_file or {name}_env"
    if len(parents) == 2 and parents[0] in ("tags", "units") and isinstance(value, dict) and name not in known:
        return f'a name with dots needs quotes, as in [{parents[0]}."{parents[1]}.{name}"]'
    if parents == ["tags"] or not known:
        return "remove it"
    tables = {"[[mqtt.subscribe]]": _keys_at(["mqtt", "subscribe", 0])}
    tables |= {f"[{table}]": _keys_at([table]) for table in Settings.model_fields}
    if homes := [table for table, keys in tables.items() if name in keys]:
        return f"it belongs under {' or '.join(homes)}"
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"did you mean {close[0]}?"
    return f"remove it; the keys here are {', '.join(known)}"


def _keys_at(location: Sequence[int | str]) -> list[str]:
    kind: Any = Settings
    for part in location:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
        elif isinstance(part, str):
            kind = kind.model_fields[part].annotation
        while get_origin(kind) not in (None, dict):  # an optional table, or a list of tables
            kind = get_args(kind)[0]
    return list(kind.model_fields) if get_origin(kind) is None and issubclass(kind, Table) else []
