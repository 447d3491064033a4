"""Reading a TOML file as people save it, and quoting for one. Each ValueError names the cause and the cure."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

LARGEST_FILE = 16_000_000
_PASTED_SPACE = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|\xa0""")  # a non-breaking one, outside quotes
_CURES = {
    "Invalid value": 'text and durations need straight quotes, as in "90min"; true and false are lower case',
    "Expected newline": 'text and durations need quotes, as in "90min" or "0.75%", and decimals a point',
    "Expected ']'": 'a name with other characters than letters, digits, _ and - needs quotes: [tags."plant/FT101"]',
    "Cannot declare": "a table may appear once; several subscriptions each start with [[mqtt.subscribe]]",
    "Cannot overwrite": "a key may appear once in its table",
    "Unescaped": "text with backslashes needs single quotes",
    "Invalid hex": "text with backslashes needs single quotes",
}


def read_text(path: Path) -> str:
    with path.open("rb") as stream:
        content = stream.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise ValueError(f"{path} is over {LARGEST_FILE // 10**6} MB, the limit for settings: is it the right file?")
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    text = min(readings, key=lambda it: it.encoding != "utf_8", default=None)  # "m³" can score better as "mÂ³"
    if text is None:
        raise ValueError(f"{path} is not text: save it as UTF-8")
    return _PASTED_SPACE.sub(lambda found: found[1] or " ", re.sub("\r\n?", "\n", str(text)))


def read_tables(path: Path) -> dict[str, Any]:
    return parse_tables(read_text(path), path)


def parse_tables(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cures = (cure for start, cure in _CURES.items() if str(error).startswith(start))
        cure = next(cures, 'each line is a [table], a key = "value" or a # comment')
        raise ValueError(f"{path} is not valid TOML: {error}: {cure}") from None


def quoted(name: str) -> str:
    """As it must be written in the file, for a line that the user will copy."""
    return json.dumps(name, ensure_ascii=not name.isprintable())
