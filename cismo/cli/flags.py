"""Click's parameters, from the declarations of the options."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from cismo.options.declare import Declaration, describe_default
from cismo.options.kinds import alternatives

PATH = click.Path(path_type=Path, readable=False)


class CommaList(click.ParamType):  # type: ignore[type-arg]
    name = "a,b"

    def __init__(self, kind: Callable[[str], Any]) -> None:
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return [self.kind(part.strip()) for part in value.split(",") if part.strip()]
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers such as 6,8.", param, ctx)


def parameter(declared: Declaration) -> click.Parameter:
    """It has no default of its own: what is not given stays None, and the options fill it in."""
    option, (kind, metavar) = declared.option, _type(declared)
    if option.is_argument:
        return click.Argument(
            [declared.name], type=kind, metavar=option.metavar or None, required=declared.default is not None
        )
    default = describe_default(declared.default)
    help = f"{option.help}  [default: {default}]" if default else option.help
    if kind is bool:
        flags = f"{declared.flag}/--no-{declared.flag[2:]}" if declared.default else declared.flag
        help = f"{help}  [default: yes]" if declared.default else help
        return click.Option([flags, declared.name], is_flag=True, default=None, help=help)
    return click.Option(
        [*(["-o"] if declared.name == "output" else []), declared.flag, declared.name],
        type=kind,
        metavar=option.metavar or metavar,
        multiple=option.repeatable,
        required=declared.default is MISSING,
        help=help,
    )


def _type(declared: Declaration) -> tuple[Any, str | None]:
    """Click's type, and the word that stands for a value in the help."""
    option, (kind, *others) = declared.option, alternatives(declared.kind)
    if option.is_file and not option.keywords:
        return PATH, "FILE"
    if others or option.repeatable or kind is object:
        return str, None
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind)), None
    if get_origin(kind) is Sequence:
        return CommaList(get_args(kind)[0]), None
    return kind, {int: "N", float: "X"}.get(kind)
