"""What every command does around its work: options, logging, signals, and errors as one line."""

import atexit
import gc
import inspect
import shlex
import sys
from collections.abc import Callable
from typing import Any

import click

from cismo.cli.flags import parameter
from cismo.cli.signals import stopping_cleanly
from cismo.cli.tables import printable
from cismo.errors import CismoError, describe
from cismo.io.thread_pools import limit_pools_for_good
from cismo.options.declare import Options


def command(function: Callable[..., None]) -> click.Command:
    """Make a command of a function whose arguments are Options. Its flags are those that they declare."""
    classes: list[type[Options]] = [one.annotation for one in inspect.signature(function).parameters.values()]
    parameters = [
        parameter(one) for own in classes for one in own.declarations().values() if not one.option.python_only
    ]
    parameters += [
        click.Option(["-q", "--quiet"], is_flag=True, help="Show only warnings and errors."),
        click.Option(["-v", "--verbose"], is_flag=True, help="Show details, and tracebacks."),
    ]

    def run(quiet: bool, verbose: bool, **flags: object) -> None:
        limit_pools_for_good()
        gc.set_threshold(200_000, 50, 50)  # imports make many objects and little garbage
        atexit.register(gc.freeze)  # spares the exit a search for garbage
        try:
            options = [_options_from(own, flags) for own in classes]
            from cismo.cli.terminal import attached
            from cismo.methods.job import command_line

            token = command_line.set(shlex.join(["cismo", *sys.argv[1:]]))
            click.get_current_context().call_on_close(lambda: command_line.reset(token))
            with stopping_cleanly(), attached(quiet, verbose):
                function(*options)
        except (CismoError, OSError, MemoryError) as error:
            if verbose or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(printable(describe(error))) from None

    name = function.__name__.replace("_", "-")
    return click.Command(name, callback=run, params=parameters, help=function.__doc__)


def _options_from(options: type[Options], flags: dict[str, Any]) -> Options:
    return options(**{name: flags[name] for name in options.declarations() if flags.get(name) not in (None, ())})
