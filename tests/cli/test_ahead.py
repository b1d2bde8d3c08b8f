import json
import os
import subprocess
import sys
from pkgutil import resolve_name
from typing import NamedTuple

import numba
import numpy as np

from cismo.cli import ahead

FIRST_RUN = """
import numpy as np
from cismo.cli.ahead import compiling_ahead
from cismo.engine.dna import Sequences
from cismo.engine.jit import kernel
from cismo.engine.scan import cutoffs, scanner

with compiling_ahead("scan", 1) as processes:
    scanner.words_and_reach(Sequences.of(["ACGT"]))
    assert not processes, "one core is the command's own"
with compiling_ahead("scan", 2) as processes:
    kernel(lambda: 1)()
    assert not processes, "a rare kernel is no sign of a first run"
    cutoffs.reaching(np.zeros((1, 4)), np.ones((1, 4)))
    assert [process.wait() for process in processes] == [0]
scanner._deal(*np.zeros((3, 1), np.int64))
assert scanner._deal.stats.cache_hits
"""


class Pair(NamedTuple):
    first: object
    second: object


def test_another_process_fills_the_cache_of_a_first_run(tmp_path):
    subprocess.run([sys.executable, "-c", FIRST_RUN], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)


def test_types_are_read_as_they_were_written():
    fixed = np.frombuffer(b"ab", np.bool_)
    for value in (True, 1, 0.5, None, fixed, np.zeros((2, 4))[:, ::2], (1, 2), Pair(fixed, (1, 0.5)), Pair(1, 2)):
        kind = numba.typeof(value)
        assert ahead._read(json.loads(json.dumps(ahead.written(kind)))) == kind


def test_the_list_names_todays_kernels():
    """If not, run scripts/list_kernels.py."""
    entries = list(map(json.loads, ahead.LIST.read_text().splitlines()))
    assert entries
    for entry in entries:
        arguments = list(map(ahead._read, entry["arguments"]))
        assert resolve_name(entry["kernel"]).py_func.__code__.co_argcount == len(arguments), entry["kernel"]
