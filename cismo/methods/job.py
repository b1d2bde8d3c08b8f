"""One call of the API: where it computes, and the record that becomes its run.json."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from cismo.cluster.runner import Runner
from cismo.engine.device import Cpu
from cismo.io.cache import note_cache
from cismo.io.files import PathLike, checksum
from cismo.io.pipes import as_given
from cismo.io.source import Source
from cismo.io.thread_pools import limited_pools
from cismo.options.declare import Options
from cismo.options.shared import Compute

Value = TypeVar("Value")
command_line: ContextVar[str] = ContextVar("command_line", default="")


class Job:
    def __init__(self, runner: Runner, checkpoints: Path | None = None) -> None:
        """`checkpoints` is a folder from which an interrupted search goes on."""
        self.runner, self.checkpoints = runner, checkpoints
        self.cpu = Cpu(runner.threads)  # for the little that is not worth a task
        self.inputs: dict[str, str] = {}  # checksums by absolute path
        self._shared: dict[Hashable, Any] = {}
        self._timings: dict[str, float] = {}
        self._began = time.perf_counter()

    def read(self, given: PathLike) -> Path:
        """Note an input file, and return its path."""
        path = Path(given)
        if str(path.absolute()) not in self.inputs and path.is_file():
            self.inputs[str(path.absolute())] = checksum(path)
        return path

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What the sets of this job share, such as the table that they come from."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def checksum_of(self, path: Path) -> str:
        return self.inputs[str(self.read(path).absolute())]

    def note_source(self, source: Source) -> None:
        note_cache(source.cache_folder)
        self.inputs.setdefault(str(self.read(source.path).absolute()), f"store:{source.identity}")

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._timings[step] = self._timings.get(step, 0) + time.perf_counter() - began

    def record(self, options: Options, **facts: Any) -> dict[str, Any]:
        """The content of run.json."""
        parameters = {name: _plain(value) for name, value in options.settings().items()}
        return {
            "version": installed_version(),
            "command": options.command,
            "command_line": command_line.get(),
            "parameters": parameters,
            "seed": parameters.get("seed", 0),
            **self.measurements(),
            **facts,
        }

    def measurements(self) -> dict[str, Any]:
        """The times are those since this was last asked, so that work which several sets share counts once."""
        now = time.perf_counter()
        timings = self._timings | {"total": now - self._began}
        self._timings, self._began = {}, now
        return {
            "inputs": [{"path": as_given(path), "checksum": own} for path, own in self.inputs.items()],
            "device": self.runner.device,
            "timings": {step: round(seconds, 3) for step, seconds in timings.items()},
        }


@cache
def installed_version() -> str:
    return version("cismo")


@contextmanager
def start(options: Options) -> Iterator[Job]:
    """Begin a job where the options say. A command without GPU kernels leaves the GPU alone."""
    with limited_pools(), _runner_for(options) as runner:
        yield Job(runner)


@contextmanager
def _runner_for(options: Options) -> Iterator[Runner]:
    if not isinstance(options, Compute):
        yield Runner("cpu")
        return
    device = options.device if options.has_kernels else "cpu"
    if options.cluster is None:
        yield Runner(device, options.threads)
    elif isinstance(options.cluster, Runner):
        yield options.cluster
    else:
        from cismo.cluster.connect import connect

        with connect(options.cluster, device, options.dashboard) as runner:
            yield runner


def _plain(value: object) -> Any:
    """As JSON can hold it. What was given in memory goes by its type, as <DataFrame>."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [item if isinstance(item, str) else _plain(item) for item in value]
    if isinstance(value, Source):
        return str(value.path)
    return as_given(str(value)) if isinstance(value, Path) else f"<{type(value).__name__}>"
