"""Reading a TOML file into checked tables."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_path
from pydantic import BaseModel, ConfigDict, ValidationError

from steadywatch.hazard.errors import HazardError

LARGEST_FILE = 1_000_000  # bytes


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Model = TypeVar("Model", bound=Checked)


def example(name: str) -> Path:
    return Path(str(files(__package__).joinpath("examples", f"{name}.toml")))


def load(model: type[Model], path: Path) -> Model:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise HazardError(f"it is over {LARGEST_FILE:,} bytes: is it the right file?")
        readings = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
        text = min(readings, key=lambda it: it.encoding != "utf_8", default=None)  # "m³" can score better as "mÂ³"
        if text is None:
            raise HazardError("it is not text: save it as UTF-8")
        return checked(model, tomllib.loads("\n".join(str(text).replace("\xa0", " ").splitlines())), path.parent)
    except OSError as error:
        raise HazardError(f"can't read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HazardError(f"{path} is not valid TOML: {error}") from None
    except HazardError as error:
        raise HazardError(f"{path}: {error}") from None


def checked(model: type[Model], given: dict[str, Any], folder: Path | None = None) -> Model:
    try:
        return model.model_validate(given, context=folder)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:5]:
            place = "".join(f" no. {part + 1}" if isinstance(part, int) else f", {part}" for part in fault["loc"])
            cause = "unknown key: check its spelling" if fault["type"] == "extra_forbidden" else fault["msg"]
            faults.append(f"{place}: {cause.removeprefix('Value error, ')}".lstrip(",: "))
        raise HazardError("; ".join(faults)) from None
