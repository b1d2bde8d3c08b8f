"""What every command does around its work: flags from its options, logging, signals, and errors as one line."""

import atexit
import gc
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import MISSING
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import click

from cismo.cli.terminal import attached, printable
from cismo.errors import CismoError, describe
from cismo.io.thread_pools import count_cores, limit_pools_for_good
from cismo.options.declare import Declaration, Options, describe_default
from cismo.options.kinds import alternatives
from cismo.options.shared import Compute

PATH = click.Path(path_type=Path, readable=False)
RETRY_SECONDS = 0.05


def make_command(function: Callable[..., None], *classes: type[Options]) -> click.Command:
    """Of a function that takes Options of these classes. Its flags are those that they declare."""
    parameters = [
        _parameter(one) for own in classes for one in own.declarations().values() if not one.option.python_only
    ]
    parameters += [
        click.Option(["-q", "--quiet"], is_flag=True, help="Show only warnings and errors."),
        click.Option(["-v", "--verbose"], is_flag=True, help="Show details, and tracebacks."),
    ]

    def run(quiet: bool, verbose: bool, **flags: object) -> None:
        tune_process()
        try:
            options = [_options_from(own, flags) for own in classes]
            from cismo.methods.job import command_line

            token = command_line.set(shlex.join(["cismo", *sys.argv[1:]]))
            click.get_current_context().call_on_close(lambda: command_line.reset(token))
            with _stopping_cleanly(), attached(quiet, verbose), _with_idle_cores(options[0]):
                function(*options)
        except (CismoError, OSError, MemoryError) as error:
            if verbose or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(printable(describe(error))) from None

    name = function.__name__.replace("_", "-")
    return click.Command(name, callback=run, params=parameters, help=function.__doc__)


def tune_process() -> None:
    """For a process that is cismo's own."""
    limit_pools_for_good()
    gc.set_threshold(200_000, 50, 50)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # spares the exit a search for garbage


def _with_idle_cores(options: Options) -> AbstractContextManager[object]:
    if not isinstance(options, Compute) or options.cluster is not None:
        return nullcontext()
    from cismo.cli.ahead import compiling_ahead

    return compiling_ahead(options.command, options.threads or count_cores())


def _options_from(options: type[Options], flags: dict[str, Any]) -> Options:
    return options(**{name: flags[name] for name in options.declarations() if flags.get(name) not in (None, ())})


class CommaList(click.ParamType):  # type: ignore[type-arg]
    name = "a,b"

    def __init__(self, kind: Callable[[str], Any]) -> None:
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return [self.kind(part.strip()) for part in value.split(",") if part.strip()]
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers such as 6,8.", param, ctx)


def _parameter(declared: Declaration) -> click.Parameter:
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


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A signal raises an exception in whatever Python code is running, which may have been called by compiled code.

    numba then turns the exception into a SystemError, and ctypes prints it and carries on.
    """
    received: list[int] = []

    def stop(number: int, frame: object = None) -> NoReturn:
        received.append(number)
        if number == signal.SIGINT:
            raise KeyboardInterrupt from None
        raise SystemExit(128 + number) from None

    def send_again(unraisable: Any) -> None:
        if received and isinstance(unraisable.exc_value, SystemExit | KeyboardInterrupt):
            timer = threading.Timer(RETRY_SECONDS, os.kill, (os.getpid(), received[0]))
            timer.daemon = True
            timer.start()
        elif not received:
            usual_hook(unraisable)

    handled = [number for number in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(number) != signal.SIG_IGN]
    usual_handlers = {number: signal.signal(number, stop) for number in handled}
    usual_hook = sys.unraisablehook
    sys.unraisablehook = send_again
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual_handlers.items():
            signal.signal(number, handler)
        if received:
            stop(received[0])  # in place of whatever it has become
