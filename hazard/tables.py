"""Reading a TOML file into checked tables."""

from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from steadywatch.hazard.errors import HazardError
from steadywatch.toml_file import read_tables


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Model = TypeVar("Model", bound=Checked)


def example(name: str) -> Path:
    return Path(str(files(__package__).joinpath("examples", f"{name}.toml")))


def load(model: type[Model], path: Path) -> Model:
    try:
        tables = read_tables(path)
    except OSError as error:
        raise HazardError(f"can't read {path}: {error.strerror}") from None
    except ValueError as error:
        raise HazardError(str(error)) from None
    try:
        return checked(model, tables, path.parent)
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
