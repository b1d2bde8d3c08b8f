"""On a command's first run, the idle cores compile the kernels that it will need later.

data/kernels.jsonl lists them in the order of their use, and scripts/list_kernels.py writes it. The command goes on from
the first as usual, while other processes begin with the last and fill the cache. So nothing waits for anything else,
and a wrong entry costs only time.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numba import types
from numba.core import event

from cismo.cli.invocation import tune_process

LIST = Path(__file__).parents[1] / "data" / "kernels.jsonl"
MOST_PROCESSES = 4  # each takes 200 MB, and a second to start


@contextmanager
def compiling_ahead(command: str, n_cores: int) -> Iterator[list[subprocess.Popen[bytes]]]:
    starter = _Starter(command, min(n_cores - 1, MOST_PROCESSES))
    try:
        with event.install_listener("numba:compile", starter):
            yield starter.processes
    finally:
        for process in starter.processes:
            process.kill()
            process.wait()


class _Starter(event.Listener):
    """Starts the processes when a listed kernel is first found missing from the cache."""

    def __init__(self, command: str, n_processes: int) -> None:
        self._command, self._n_processes, self._pid = command, n_processes, os.getpid()
        self.processes: list[subprocess.Popen[bytes]] = []

    def on_start(self, compilation: Any) -> None:
        if self.processes or self._n_processes < 1 or os.getpid() != self._pid:  # a fork could not end them
            return
        if name_of(compilation.data["dispatcher"]) in (entry["kernel"] for entry in _entries(self._command)):
            silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            settings: dict[str, Any] = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, **silent}
            with suppress(OSError):
                for share in range(self._n_processes):
                    arguments = [sys.executable, "-P", "-m", __name__, self._command, share, self._n_processes]
                    self.processes.append(subprocess.Popen(list(map(str, arguments)), **settings))

    def on_end(self, compilation: Any) -> None:
        pass


def name_of(kernel: Any) -> str:
    return f"{kernel.__module__}:{kernel.__qualname__}"


def written(kind: Any) -> Any:
    """One of numba's types, for JSON."""
    if isinstance(kind, types.Array):
        return [str(kind.dtype), kind.ndim, kind.layout, not kind.mutable]
    if isinstance(kind, types.BaseTuple):
        return {name_of(getattr(kind, "instance_class", tuple)): list(map(written, kind))}
    return str(kind)


def _read(kind: Any) -> Any:
    if isinstance(kind, list):
        return types.Array(_read(kind[0]), *kind[1:])
    if isinstance(kind, dict):
        ((name, items),) = kind.items()
        return types.BaseTuple.from_types(list(map(_read, items)), resolve_name(name))
    return types.boolean if kind == "bool" else getattr(types, kind)


def _entries(command: str) -> list[dict[str, Any]]:
    return [entry for entry in map(json.loads, LIST.read_text("utf-8").splitlines()) if command in entry["commands"]]


def compile_share(command: str, share: int, n_shares: int) -> None:
    for entry in _entries(command)[::-1][share::n_shares]:
        with suppress(Exception):  # the command will report it, if it needs that kernel
            resolve_name(entry["kernel"]).compile(tuple(map(_read, entry["arguments"])))


if __name__ == "__main__":
    tune_process()
    compile_share(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
