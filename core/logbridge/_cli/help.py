"""Help pages in which a switch is shown with no type."""

from __future__ import annotations

from typing import Any

from typer.core import TyperCommand, TyperGroup


def _with_bare_switches(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = " "
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


def examples(*lines: str) -> str:
    # Typer joins lines unless a blank one parts them.
    return "\n\n".join(["Examples:", *(f"$ logbridge {line}" for line in lines)])
