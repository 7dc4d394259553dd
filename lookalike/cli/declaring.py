"""Short ways to declare a command's parameters."""

from collections.abc import Collection
from typing import Any

import typer

Text = str | None
Texts = list[str] | None


def option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **limits)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def flag(names: str, help: str) -> Any:
    return typer.Option(names, help=help)


def choice(names: Collection[str], help: str) -> Any:
    def check(name: str | None) -> str | None:
        if name is not None and name not in names:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(names)}.")
        return name

    return option("|".join(names), help, callback=check)
