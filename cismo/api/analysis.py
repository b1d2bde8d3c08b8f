"""One analysis in several steps: new motifs, known ones, then modules built from both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cismo.api.enrich import enrich
from cismo.api.inputs import listed
from cismo.api.modules import modules
from cismo.api.motif_result import MotifResult
from cismo.api.motifs import motifs
from cismo.api.result import Finding, Result, page_of
from cismo.api.scan import scan
from cismo.io.output import Table

if TYPE_CHECKING:
    from cismo.report.page import Page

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

    def page(self) -> "Page | None":
        findings = [result for result in self.steps.values() if isinstance(result, Finding)]
        return page_of(findings, self.run.get("labels")) if findings else None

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
                # Without p-values, as under --paper, all count.
                new = [motif.matrix for motif in (found.significant if len(found.null) else found.found)]
                arguments["library"] = [*new, *listed(arguments.get("library"))] or "jaspar"
            results[step] = function(**arguments, **compute)
    first, *others = results.values()
    if not others:
        return first
    inputs = {entry["path"]: entry for result in results.values() for entry in result.run["inputs"]}
    run = {name: first.run[name] for name in ("version", "command_line", "seed", "device")}
    run |= {name: {step: result.run[name] for step, result in results.items()} for name in ("parameters", "timings")}
    return Analysis(results, run | {"command": "run", "inputs": list(inputs.values())})
