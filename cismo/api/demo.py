"""`demo`: the whole method on bundled and simulated data, offline."""

from dataclasses import dataclass
from pathlib import Path

from cismo.api.analyses import motifs
from cismo.api.public import public
from cismo.api.saved import evaluate
from cismo.api.stores import build, load
from cismo.api.tools import simulate
from cismo.batches.answers import analyse, without_notes
from cismo.io.motifs import DATA
from cismo.io.output import RUN, check_folder, read_run, reserved_folder
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.methods.job import Job, start
from cismo.options.analyses import FindOptions, MotifsOptions
from cismo.options.modules import ModulesOptions
from cismo.options.tools import DemoOptions
from cismo.questions.steps import expected_files
from cismo.report.page import Page, Section
from cismo.results.batch import Analysis
from cismo.results.sites import Evaluation

# Genes of sulphur assimilation and methionine synthesis, which Met4 activates through Cbf1 and Met31/Met32.
METHIONINE_GENES = (
    "MET1 MET2 MET3 MET5 MET6 MET8 MET10 MET13 MET14 MET16 MET22 MET28 MET30 MET32 "
    "MUP1 MUP3 SAM1 SAM2 SUL1 SUL2 CYS3 STR3 MHT1 MMP1"
)
MASKS = ("repeats", "strict:3", "window:4")


@dataclass(repr=False)
class Demo(Analysis):
    simulated: Evaluation

    @property
    def accuracy_by_mask(self) -> Table:
        rows = [row for row in rows_of(self.simulated.tables["accuracy"]) if row["factor"] == "all"]
        return {**columns_of(rows, rows[0]), "mask": [Path(row["predictions"]).name for row in rows]}

    def page(self) -> Page:
        page, section = super().page(), Section("Masks, on simulated data")
        assert page is not None
        section.text(
            "This part is simulated, not real: three factors were planted in 22 regions of 8 species, and sought by "
            "Mao & Zheng's method under three masks."
        )
        headings = {"mask": "Mask", "known": "Known sites", "predicted": "Predicted"}
        section.table(self.accuracy_by_mask, headings | {"Sn": "Sensitivity", "PPR": "Precision"})
        headings = {"mask": "Mask", "masking_percentage": "Masked, %", "sites_kept": "Share of sites kept"}
        section.table(self.simulated.tables["masks"], headings)
        page.sections.insert(-1, section)
        return page


@public(DemoOptions)
def demo(options: DemoOptions) -> Demo:
    """Analyse yeast's methionine regulon, from factors to modules, and a simulated 8-species set under three masks.

    Examples
    --------
    >>> "MET3" in cismo.demo("cismo-demo", report=False).steps["find"].targets["MET31/MET32"]
    True
    """
    folder, names = Path(options.output), expected_files(["find", "motifs", "modules"], options.report)
    with reserved_folder(folder, "demo", options.force, names), start(options) as job, without_notes():
        for part in (path.parent for path in folder.glob(f"simulated/*/{RUN}")):
            check_folder(part, read_run(part).get("command", ""), options.force)
        yeast, evaluation = _analyse_yeast(job), _compare_masks(job, folder / "simulated", options.force)
        run = yeast.run | job.record(options, labels={"set": "yeast's methionine genes"})
        result = Demo({}, run, yeast.steps, evaluation)
        result.save(folder, force=options.force, report=options.report)
    return result


def _analyse_yeast(job: Job) -> Analysis:
    promoters, genes = load(DATA / "yeast-promoters.fa.xz", names=DATA / "yeast-names.tsv.xz"), METHIONINE_GENES.split()
    quick_modules = ModulesOptions(
        promoters, genes, library="jaspar:fungi", restarts=2, generations=60, singles="0..3", pairs="0..1"
    )
    steps = {"find": FindOptions(promoters, genes), "motifs": MotifsOptions(promoters, genes)}
    yeast = analyse(steps | {"modules": quick_modules}, job.runner)
    assert isinstance(yeast, Analysis)
    return yeast


def _compare_masks(job: Job, folder: Path, force: bool) -> Evaluation:
    data = simulate(folder / "data", regions=200, force=force)
    store, genes = build(folder / "simulated.zarr", maf=[data / "upstream.maf.gz"], force=force), data / "genes.txt"
    predictions = []
    for mask in MASKS:
        found = motifs(store, genes, mask=mask, paper=True, library="jaspar:vertebrates", cluster=job.runner)
        predictions.append(found.save(folder / mask.replace(":", "-"), force=force, report=False))
    evaluation = evaluate(data / "truth.tsv", predictions, store=store, genes=genes)
    evaluation.save(folder / "evaluation", force=force)
    return evaluation
