"""Help that groups commands and options by job, and shows an argument by its name alone, with no Python type."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

# Each job, with the names that do it. The usual ones come first.
COMMANDS = {
    "Try it": "demo simulate",
    "Study an export": "replay suggest explore",
    "Watch a plant": "init check run digest",
    "Special jobs": "compare fleet hazard",
}
OPTIONS = {
    "What steady means": "window tolerance config min-period",
    "Results": "report periods operating-points events sensors labels alerts unit-periods changes out all",
    "What to read": "tag start end timezone sheet",
    "If a file is misread": "date-order decimal encoding time-column time-unit sample-period tag-column value-column "
    "quality-column good-quality",
    "InfluxDB": "from-influxdb measurement to-influxdb",
}
UNGROUPED = 12  # of these options, a command may have so many with no headings


def _write(formatter: Any, rows: Mapping[str, tuple[str, str]], jobs: Mapping[str, str], rest: str) -> None:
    left = dict(rows)
    sections = {job: [left.pop(name) for name in names.split() if name in left] for job, names in jobs.items()}
    for title, its in {**sections, rest: list(left.values())}.items():
        if its:
            with formatter.section(title):
                formatter.write_dl(its)


def _name(argument: TyperArgument) -> str:
    name = (argument.metavar or argument.name or "").strip("[].").upper()
    return name if argument.nargs == 1 else f"{name}..."


class PlainCommand(TyperCommand):
    def _arguments(self) -> list[TyperArgument]:
        return [each for each in self.params if isinstance(each, TyperArgument)]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_name(each) if each.required else f"[{_name(each)}]" for each in self._arguments())]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = {_name(it): (_name(it), row[1]) for it in self._arguments() if (row := it.get_help_record(ctx))}
        others = [each for each in self.get_params(ctx) if not isinstance(each, TyperArgument)]
        options = {each.opts[0].lstrip("-"): row for each in others if (row := each.get_help_record(ctx))}
        _write(formatter, arguments, {}, "Arguments")
        grouped = len(options.keys() & " ".join(OPTIONS.values()).split()) > UNGROUPED
        _write(formatter, options, OPTIONS if grouped else {}, "Other options" if grouped else "Options")


class JobsGroup(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = {name: (f"{name:8}", it.get_short_help_str(66)) for name, it in self.commands.items()}
        options = {it.opts[0]: row for it in self.get_params(ctx) if (row := it.get_help_record(ctx))}
        _write(formatter, commands, COMMANDS, "Other commands")
        _write(formatter, options, {}, "Options")
