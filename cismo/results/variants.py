"""The result of `variants`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cismo.engine.matrix import Matrix
from cismo.io.motifs import read_written
from cismo.io.motifs.plain import one_word
from cismo.io.table_file import TableFile
from cismo.io.tsv import columns_of, read_table, rows_of
from cismo.methods.variants.rows import TEXT_COLUMNS
from cismo.methods.variants.survey import Survey
from cismo.options.analyses import BY_ORGANISM
from cismo.report.drawing import Drawing, short
from cismo.report.page import Noted, Page, Section, matrix_link, methods_section
from cismo.report.variant_figures import allele_change, changed_sites
from cismo.report.wording import chance, library_name
from cismo.results.base import SIGNIFICANT, Answer, frame_of

if TYPE_CHECKING:
    import pandas as pd

N_DRAWN = 12
_ON_DISK = ("variants", "changes", "mismatches")
_UNSCORED = {
    "outside": "in no region",
    "unknown_chromosome": "on chromosomes that the input lacks",
    "past_end": "past the end of their chromosome",
    "no_position": "without a position",
    "mismatched": "with a reference allele that the DNA does not have",
    "symbolic": "symbolic, such as <DEL>, * or a breakend",
    "unknown_letters": "with other letters than A, C, G and T, or in DNA that has N",
    "no_change": "without a change, such as a gVCF's blocks",
}


@dataclass(repr=False)
class VariantResult(Answer):
    """What `variants` returns. Its long tables lie in temporary files, and are read each time they are asked for."""

    TABLES = (*_ON_DISK, "strongest")
    MATRIX_FILES = (("matrices", "strongest.meme"),)

    on_disk: dict[str, TableFile]
    matrices: list[Matrix]  # of the strongest changes

    variants = frame_of("variants", "A row for each allele and region, as in variants.tsv.")
    changes = frame_of("changes", "A row for each site that is gained, lost or changed, as in changes.tsv.")
    mismatches = frame_of("mismatches", "The alleles whose reference letters disagree with the DNA.")
    strongest = frame_of("strongest", "The leading alleles, with a row for each family whose site they change.")

    @classmethod
    def of(cls, survey: Survey, run: dict[str, Any]) -> Self:
        return cls({"strongest": survey.strongest}, run, survey.files, survey.matrices)

    def frame(self, name: str) -> "pd.DataFrame":
        return self.on_disk[name].frame(TEXT_COLUMNS) if name in self.on_disk else super().frame(name)

    def text_columns(self) -> set[str]:
        return set(TEXT_COLUMNS)

    def write(self, folder: Path) -> None:
        super().write(folder)
        for name, table in self.on_disk.items():
            table.save(folder / f"{name}.tsv")

    @classmethod
    def read(cls, folder: Path, run: dict[str, Any]) -> Self:
        on_disk = {name: TableFile(saved=folder / f"{name}.tsv") for name in _ON_DISK}
        strongest = read_table(folder / "strongest.tsv", TEXT_COLUMNS)
        return cls({"strongest": strongest}, run, on_disk, read_written(folder / "strongest.meme"))

    def headline(self) -> dict[str, Any]:
        return {"alleles": self.run["alleles"]["scored"]} | {
            name: self.run["alleles_by_change"][name] for name in ("gained", "lost")
        }

    @property
    def is_significant(self) -> bool:
        """Whether any allele changes a site or the prediction; that is no statistical test."""
        return bool(self.tables["strongest"]["variant"])

    @property
    def verdict(self) -> str:
        """The answer, in a few sentences."""
        n_scored, does, model = self.run["alleles"]["scored"], self.run["alleles_by_change"], self.run["model"]
        sentences = ["No allele could be scored."]
        if n_scored:
            scored = f"{n_scored:,} allele{'s' * (n_scored > 1)} scored"
            sentences = [f"Of {scored}, {does['lost']:,} would break a site and {does['gained']:,} would make one."]
            if 2 * does["changed"] > n_scored and self.run["n_matrices"] > 1:
                sentences.append("Many matches to a matrix arise by chance, so begin with the strongest.")
        if n_scored and model:
            sentences.append(
                f"The model's prediction falls with {does['lowered']:,} and rises with {does['raised']:,}."
            )
            if n_masked := does["masked"]:
                sentences.append(f"Its mask ({model['mask']}) hides {n_masked:,}, which --mask none would score.")
            if model["p_value"] is None:
                sentences.append("The model was not validated, so it may fit nothing but chance.")
            elif model["p_value"] > SIGNIFICANT:
                failure = chance("p", model["p_value"])
                sentences.append(f"Do not trust these effects: the model failed on unseen regions ({failure}).")
        if unscored := [f"{count:,} {why}" for fate, why in _UNSCORED.items() if (count := self.run["alleles"][fate])]:
            sentences.append(f"Not scored: {'; '.join(unscored)}.")
        return " ".join(sentences)

    def leading_rows(self, most: int, only_sites: bool = False) -> list[dict[str, Any]]:
        """Of `strongest`: each allele's first, then if there is room each one's second, and so on."""
        rows = [row for row in rows_of(self.tables["strongest"]) if row["motif"] or not only_sites]
        seen, depths = Counter[tuple[Any, ...]](), []
        for row in rows:
            depths.append(seen[allele := (row["chromosome"], row["position"], row["ref"], row["alt"])])
            seen[allele] += 1
        return [rows[number] for number in sorted(sorted(range(len(rows)), key=depths.__getitem__)[:most])]

    def overview(self) -> Drawing:
        """The strongest changes."""
        rows = self.leading_rows(N_DRAWN, only_sites=True)
        matrices = {one_word(matrix.id): matrix for matrix in self.matrices}
        return changed_sites([row | {"motif": one_word(row["motif"])} for row in rows], matrices)

    def section(self) -> Section:
        section, has_model = Section("Variants"), self.run["model"] is not None
        what = "The sites changed by the alleles with the largest effects" if has_model else "The strongest changes"
        caption = (
            f"{what}. Under each logo is the best match of each allele, with the letters that differ in yellow. The "
            "two may lie a few bases apart, and one on the minus strand shows the complement of its allele. Each bit "
            "that a site loses halves its odds."
        )
        section.figure("changed-sites", self.overview(), caption)
        rows = [
            row
            | {"variant": Noted(short(row["variant"]), allele_change(row)), "motif": matrix_link(row["motif"])}
            | {"family": Noted(row["family"], row["name"] * (row["name"] != row["family"]))}
            for row in self.leading_rows(100)
        ]
        headings = {"variant": "Variant", "gene": "Gene", "effect": "Effect", "family": "Family", "motif": "Matrix"}
        headings |= {"change": "Site", "ref_score": "Ref, bits", "alt_score": "Alt, bits"}
        headings |= {"conservation": "Conservation"} if self.run["species"] else {}
        if not has_model:
            del headings["effect"]
        if all(row["gene"] in ("", row["chromosome"]) for row in rows):
            del headings["gene"]
        if rows:
            section.text("The leading alleles", "heading")
            section.table(columns_of(rows, headings), headings)
        section.text(
            "variants.tsv has every allele that was scored, and changes.tsv every site. With a large library most "
            "alleles change some match by chance, so a change is a lead to follow, and no proof that a factor binds.",
            "note",
        )
        return section

    def methods(self) -> str:
        """What was done, as a paper would say it."""
        given, model = self.run["parameters"], self.run["model"]
        library = "the model" if given["library"] == BY_ORGANISM else library_name(self.run)
        text = (
            f"For each of the {self.run['n_matrices']:,} matrices of {library}, the best log-odds score on either "
            "strand among the windows over a variant was compared between its alleles, against a uniform background. A "
            f"site was a window with p ≤ {self.run['site_p']:g}, or a perfect match of a matrix too short for that, "
            f"and changes were listed from a difference in bits of {given['min_change']:g}."
        )
        if model:
            where = f"the {model['window']:,} bp around the variant" if model["window"] else "the region"
            text += (
                f" An allele's effect was the model's prediction for {where} with that allele, less that with the "
                f"reference allele (mask: {model['mask']})."
            )
        return text

    def page(self) -> Page:
        title = f"cismo: {Path(self.run['parameters']['vcf']).name.strip('<>')}"
        sections = [self.section(), methods_section(self.run, [self.methods()])]
        return Page(title, [(self.verdict, self.is_significant)], sections)

    def _repr_html_(self) -> str:
        return Page("", self.page().answers, [self.section()]).html(fragment=True)
