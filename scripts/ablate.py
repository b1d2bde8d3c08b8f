"""What each tuned rule earns: take it out of a copy of cismo, and measure again.

python scripts/ablate.py SUITES DATA scripts/ablations/COMMAND.toml [RULE...] [--work FOLDER]

In the file, each of the `rules` has its `edits`, as [file under cismo/, old text, new text], and names some of the
`measures`, which are command lines of the scripts in this folder. The rule `none` runs them all on cismo as it is.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
PACKAGE = SCRIPTS.parent / "cismo"


def edited_files(edits):
    texts = {}
    for file, old, new in edits:
        text = texts.get(file) or (PACKAGE / file).read_text()
        if text.count(old) != 1:
            raise ValueError(f"{file} does not hold {old!r} exactly once")
        texts[file] = text.replace(old, new)
    return texts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("rules", nargs="*", metavar="RULE")
    parser.add_argument("--work", type=Path, help="for the copy; its compiled kernels are reused from run to run")
    given = parser.parse_intermixed_args()
    plan, work = tomllib.loads(given.file.read_text()), given.work or Path(tempfile.mkdtemp())
    rules = {"none": {"edits": [], "measures": list(plan["measures"])}} | plan["rules"]
    texts = {name: edited_files(rules[name]["edits"]) for name in given.rules or rules}
    shutil.rmtree(work / "original", ignore_errors=True)
    shutil.copytree(PACKAGE, work / "original")
    environment = os.environ | {"PYTHONPATH": str(work), "CISMO_CACHE_DIR": str(work / "cache")}
    for name, edited in texts.items():
        shutil.rmtree(work / "cismo", ignore_errors=True)
        shutil.copytree(work / "original", work / "cismo")
        for file, text in edited.items():
            (work / "cismo" / file).write_text(text)
        print(f"## without {name}", flush=True)
        for measure in rules[name]["measures"]:
            script, *words = shlex.split(plan["measures"][measure])
            words = [word.format(suites=given.suites, data=given.data) for word in words]
            subprocess.run([sys.executable, SCRIPTS / script, *words], env=environment, check=True)


if __name__ == "__main__":
    main()
