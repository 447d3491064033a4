"""Help that shows an argument by its name alone: typer adds braces and a Python type."""

from typing import Any

from typer.core import TyperArgument, TyperCommand


def _name(argument: TyperArgument) -> str:
    name = (argument.metavar or argument.name or "").strip("[].").upper()
    return name if argument.nargs == 1 else f"{name}..."


class PlainCommand(TyperCommand):
    def _arguments(self) -> list[TyperArgument]:
        return [each for each in self.params if isinstance(each, TyperArgument)]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_name(each) if each.required else f"[{_name(each)}]" for each in self._arguments())]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(_name(each), row[1]) for each in self._arguments() if (row := each.get_help_record(ctx))]
        others = [each for each in self.get_params(ctx) if not isinstance(each, TyperArgument)]
        options = [row for each in others if (row := each.get_help_record(ctx))]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
