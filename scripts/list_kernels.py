"""Write cismo/data/kernels.jsonl: the kernels that each command usually needs, which a first run compiles ahead.

Run it after renaming a kernel or changing its arguments.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cismo.api.demo import METHIONINE_GENES
from cismo.cli import ahead, main
from cismo.engine.jit import kernel

YEAST = f"{ahead.LIST.parent}/yeast-promoters.fa.xz --names {ahead.LIST.parent}/yeast-names.tsv.xz --genes genes.txt"
RUNS = [
    *(f"{command} {YEAST}" for command in ("find", "motifs", "enrich")),
    f"modules {YEAST} --library jaspar:fungi --restarts 1 --generations 3",
    f"scan {YEAST} --library jaspar:fungi",
    "demo",
]


def report_kernels(arguments):
    """Run a command, and print each kernel as it is first called."""
    dispatcher = type(kernel(lambda: None))
    usual = dispatcher.compile

    def reporting(called, signature):
        print(json.dumps({"kernel": ahead.name_of(called), "arguments": list(map(ahead.written, signature))}))
        return usual(called, signature)

    dispatcher.compile = reporting
    main([*arguments, "--threads", "1", "--device", "cpu", "--quiet", "-o", "out"])


def write_list():
    commands_by_kernel = {}
    for run in RUNS:
        with TemporaryDirectory() as folder:
            Path(folder, "genes.txt").write_text("\n".join(METHIONINE_GENES.split()))
            command, env = [sys.executable, __file__, *run.split()], os.environ | {"CISMO_CACHE_DIR": folder}
            for line in subprocess.check_output(command, cwd=folder, env=env, text=True).splitlines():
                commands_by_kernel.setdefault(line, []).append(run.split()[0])
    entries = (json.loads(line) | {"commands": commands} for line, commands in commands_by_kernel.items())
    ahead.LIST.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))


if __name__ == "__main__":
    report_kernels(sys.argv[1:]) if sys.argv[1:] else write_list()
