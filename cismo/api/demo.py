"""`demo`: the whole method on bundled and simulated data, offline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from cismo.api.build import build
from cismo.api.evaluate import Evaluation, evaluate
from cismo.api.inputs import load
from cismo.api.job import Compute
from cismo.api.module_result import ModuleResult
from cismo.api.modules import modules
from cismo.api.motif_result import MotifResult
from cismo.api.motifs import motifs
from cismo.api.simulate import simulate
from cismo.io.files import PathLike
from cismo.io.motifs import DATA
from cismo.io.output import check_folder

# Genes of sulphur assimilation and methionine synthesis, which Met4 activates through Cbf1 and Met31/Met32.
METHIONINE_GENES = (
    "MET1 MET2 MET3 MET5 MET6 MET8 MET10 MET13 MET14 MET16 MET22 MET28 MET30 MET32 "
    "MUP1 MUP3 SAM1 SAM2 SUL1 SUL2 CYS3 STR3 MHT1 MMP1"
)
MASKS = ("repeats", "strict:3", "window:4")


@dataclass(frozen=True)
class Demo:
    folder: Path
    yeast: MotifResult
    modules: ModuleResult
    simulated: Evaluation


def demo(output: PathLike = "cismo-demo", *, force: bool = False, **compute: Unpack[Compute]) -> Demo:
    """Analyse yeast's methionine regulon, and a simulated 8-species set under three masks."""
    folder = Path(output)
    yeast_folder, simulated = folder / "yeast", folder / "simulated"
    runs = {mask: simulated / mask.replace(":", "-") for mask in MASKS}
    parts = {simulated / "data": "simulate", simulated / "evaluation": "evaluate", folder / "yeast-modules": "modules"}
    for part, command in (parts | dict.fromkeys([yeast_folder, *runs.values()], "motifs")).items():
        check_folder(part, command, force)

    promoters = load(DATA / "yeast-promoters.fa.xz", names=DATA / "yeast-names.tsv.xz")
    yeast = motifs(promoters, METHIONINE_GENES.split(), library="jaspar:fungi", **compute)
    yeast.save(yeast_folder, force=force)
    combined = modules(promoters, METHIONINE_GENES.split(), library=[yeast, "jaspar:fungi"], restarts=2, **compute)
    combined.save(folder / "yeast-modules", force=force)

    data = simulate(simulated / "data", regions=200, force=force)
    store = build(simulated / "simulated.zarr", maf=data / "upstream.maf.gz", force=force)
    for mask, run in runs.items():
        motifs(store, data / "genes.txt", mask=mask, paper=True, **compute).save(run, force=force)
    evaluation = evaluate(data / "truth.tsv", list(runs.values()), store=store, genes=data / "genes.txt")
    evaluation.save(simulated / "evaluation", force=force)
    return Demo(folder, yeast, combined, evaluation)
