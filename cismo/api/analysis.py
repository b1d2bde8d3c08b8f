"""One analysis in several steps: new motifs, known ones, then modules built from both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cismo.api.enrich import enrich
from cismo.api.inputs import listed
from cismo.api.modules import modules
from cismo.api.motif_result import MotifResult
from cismo.api.motifs import motifs
from cismo.api.result import Result
from cismo.api.scan import scan
from cismo.io.output import Table

STEPS: dict[str, Callable[..., Result]] = {"motifs": motifs, "enrich": enrich, "scan": scan, "modules": modules}
FILE_OPTIONS = {"input", "genes", "control", "control_genes", "expression", "names", "library"}


@dataclass(repr=False)
class Analysis(Result):
    steps: dict[str, Result]
    run: dict[str, Any]

    def tables(self) -> dict[str, Table]:
        return {}

    def headline(self) -> dict[str, Any]:
        return {
            f"{step}_{name}": value for step, result in self.steps.items() for name, value in result.headline().items()
        }

    def write(self, folder: Path) -> None:
        for step, result in self.steps.items():
            (folder / step).mkdir()
            result.write(folder / step)


def analyse(steps: Mapping[str, Mapping[str, Any]], compute: Mapping[str, Any]) -> Result:
    results: dict[str, Result] = {}
    for step, function in STEPS.items():
        if step in steps:
            arguments = dict(steps[step])
            if isinstance(found := results.get("motifs"), MotifResult) and step in ("scan", "modules"):
                arguments["library"] = [found, *listed(arguments.get("library"))]
            results[step] = function(**arguments, **compute)
    first, *others = results.values()
    if not others:
        return first
    inputs = {entry["path"]: entry for result in results.values() for entry in result.run["inputs"]}
    run = {name: first.run[name] for name in ("version", "command_line", "seed", "device")}
    run |= {name: {step: result.run[name] for step, result in results.items()} for name in ("parameters", "timings")}
    return Analysis(results, run | {"command": "run", "inputs": list(inputs.values())})
