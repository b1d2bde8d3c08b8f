"""Time cismo beside its peers. Each benchmark makes its own seeded input, checks its answer and has its own process."""

import argparse
import compileall
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import cismo
from benchmarks import cells, commands, enrich, every_command, kernels, modules, peaks, scale, variants
from cismo.engine.device import get_device
from cismo.errors import CismoError

BENCHMARKS = {
    function.__name__: function
    for module in (kernels, every_command, enrich, modules, commands, peaks, cells, variants, scale)
    for function in module.BENCHMARKS
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {min(unknown)}")
    if given.child:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CISMO_CACHE_DIR"] = f"{folder}/cache"
            BENCHMARKS[given.names[0]](given.device, Path(folder))
        print(
            f"  peak memory of the benchmark itself: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"
        )
        return
    try:
        get_device(given.device)
    except CismoError as error:
        sys.exit(str(error))
    compileall.compile_dir(cismo.__path__[0], quiet=1)  # as pip does, unless the install is editable
    failed = []
    for name in given.names or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
        if subprocess.run([sys.executable, "-m", "benchmarks", "--child", "--device", given.device, name]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
