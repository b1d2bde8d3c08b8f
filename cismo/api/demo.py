"""`demo`: the whole method on bundled and simulated data, offline."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from cismo.api.analysis import Analysis, analyse
from cismo.api.build import build
from cismo.api.evaluate import Evaluation, evaluate
from cismo.api.inputs import load
from cismo.api.job import Compute, start
from cismo.api.motifs import motifs
from cismo.api.simulate import simulate
from cismo.io.files import PathLike
from cismo.io.motifs import DATA
from cismo.io.output import check_folder

if TYPE_CHECKING:
    from cismo.report.page import Page

# Genes of sulphur assimilation and methionine synthesis, which Met4 activates through Cbf1 and Met31/Met32.
METHIONINE_GENES = (
    "MET1 MET2 MET3 MET5 MET6 MET8 MET10 MET13 MET14 MET16 MET22 MET28 MET30 MET32 "
    "MUP1 MUP3 SAM1 SAM2 SUL1 SUL2 CYS3 STR3 MHT1 MMP1"
)
QUICK_MODULES = {"restarts": 2, "generations": 60, "singles": "0..3", "pairs": "0..1"}
MASKS = ("repeats", "strict:3", "window:4")


@dataclass(repr=False)
class Demo(Analysis):
    simulated: Evaluation

    def page(self) -> "Page":
        from cismo.report.sections import evaluation_section

        page = super().page()
        assert page is not None
        introduction = (
            "This part is simulated, not real: three factors were planted in 22 regions of 8 species, and sought by "
            "Mao & Zheng's method under three masks."
        )
        page.sections.insert(-1, evaluation_section(self.simulated, "Masks, on simulated data", introduction))
        return page


def demo(
    output: PathLike = "cismo-demo", *, force: bool = False, report: bool = True, **compute: Unpack[Compute]
) -> Demo:
    """Analyse yeast's methionine regulon, from motifs to modules, and a simulated 8-species set under three masks."""
    folder, simulated = Path(output), Path(output, "simulated")
    check_folder(folder, "demo", force)
    check_folder(simulated / "data", "simulate", force)
    with start("demo", {}, compute) as job:
        promoters = load(DATA / "yeast-promoters.fa.xz", names=DATA / "yeast-names.tsv.xz")
        common = {"input": promoters, "genes": METHIONINE_GENES.split(), "library": "jaspar:fungi"}
        yeast = analyse({"motifs": common, "modules": common | QUICK_MODULES}, {"cluster": job.runner})
        assert isinstance(yeast, Analysis)

        data = simulate(simulated / "data", regions=200, force=force)
        store = build(simulated / "simulated.zarr", maf=data / "upstream.maf.gz", force=force)
        runs = [
            motifs(
                store, data / "genes.txt", mask=mask, paper=True, library="jaspar:vertebrates", cluster=job.runner
            ).save(simulated / mask.replace(":", "-"), force=force, report=False)
            for mask in MASKS
        ]
        evaluation = evaluate(data / "truth.tsv", runs, store=store, genes=data / "genes.txt")
        evaluation.save(simulated / "evaluation", force=force)
        result = Demo(yeast.steps, yeast.run | job.record(labels={"set": "yeast's methionine genes"}), evaluation)
        result.save(folder, force=force, report=report)
    return result
