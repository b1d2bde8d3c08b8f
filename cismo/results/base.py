"""What all results share: tables, the record of the run, saving, and often sites and a report."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.dna import Array, Sequences, to_ascii
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.statistics import SIGNIFICANT as SIGNIFICANT
from cismo.io.cache import with_room
from cismo.io.files import PathLike
from cismo.io.motifs import meme, read_written
from cismo.io.output import staged_folder
from cismo.io.promoters import Promoters
from cismo.io.sites import SITE_COLUMNS, ResultRegions, SiteGroup, read_site_groups, site_frame, write_sites
from cismo.io.tsv import Table, n_rows, read_table, text_columns, write_table
from cismo.methods.conservation import conservation
from cismo.options.shared import Saving
from cismo.report.drawing import Drawing
from cismo.report.motif_figures import positions, site_map
from cismo.report.page import Page, Section, input_section, methods_section

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

REPORT_FILES = ("report.html", "figures/overview.svg")  # the second stands for all figures
IN_OVERVIEW = 8  # motifs


def frame_of(table: str, meaning: str) -> "pd.DataFrame":
    """An attribute of a result that gives one of its tables."""
    return property(lambda result: result.frame(table), doc=meaning)


@dataclass(repr=False)
class Result:
    TABLES: ClassVar[tuple[str, ...]] = ()  # those that it may have
    MATRIX_FILES: ClassVar[tuple[tuple[str, str], ...]] = ()  # each field that holds matrices, with its file
    OTHER_FILES: ClassVar[tuple[str, ...]] = ()
    has_report: ClassVar[bool] = False

    tables: dict[str, Table]  # by the name of the file, without .tsv
    run: dict[str, Any]  # the content of run.json

    @classmethod
    def files(cls, report: bool) -> list[str]:
        """What `save` may write, so that an obstacle is found before the analysis runs."""
        names = [*(f"{name}.tsv" for name in cls.TABLES), *(name for _, name in cls.MATRIX_FILES), *cls.OTHER_FILES]
        return [*names, *REPORT_FILES * (report and cls.has_report)]

    def headline(self) -> dict[str, Any]:
        """This result's columns in the summary of a batch."""
        return {}

    def text_columns(self) -> set[str]:
        return {name for table in self.tables.values() for name in text_columns(table)}

    def page(self) -> Page | None:
        return None

    def save(self, folder: PathLike, *, force: bool = False, report: bool = True) -> Path:
        """Write the result's files into `folder`, with report.html unless `report` is false.

        An earlier run's files are replaced only with `force`, and other files never.
        """
        saving = Saving(output=folder, force=force, report=report)
        with_room(Path(saving.output), lambda: self._save(saving))
        return Path(folder)

    def _save(self, saving: Saving) -> None:
        run: dict[str, Any] = self.run | {"text_columns": sorted(self.text_columns())}
        with staged_folder(Path(saving.output), saving.force, run) as scratch:
            began = time.perf_counter()
            self.write(scratch)
            self._save_parts(scratch, saving.report)
            seconds = {"writing": time.perf_counter() - began}
            if saving.report and (page := self.page()):
                page.write(scratch)
                seconds["report"] = time.perf_counter() - began - seconds["writing"]
            run["timings"] = _with_seconds(run["timings"], seconds)

    def _save_parts(self, folder: Path, report: bool) -> None:
        """Those that are whole results by themselves."""

    def write(self, folder: Path) -> None:
        for name, table in self.tables.items():
            write_table(folder / f"{name}.tsv", table)
        for field, name in self.MATRIX_FILES:
            background = self.run["letter_frequencies"] if field == "found" else None  # of the DNA that was searched
            if (matrices := getattr(self, field)) is not None:
                (folder / name).write_text(meme.write(matrices, background), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path, run: dict[str, Any]) -> Self:
        return cls(**cls._read_fields(folder, run))

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Subclasses add their own."""
        paths = [folder / f"{name}.tsv" for name in cls.TABLES]
        return {
            "tables": {path.stem: read_table(path, run["text_columns"]) for path in paths if path.exists()},
            "run": run,
            **{field: read_written(folder / name) for field, name in cls.MATRIX_FILES if (folder / name).exists()},
        }

    def frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({heading: list(column) for heading, column in self.tables.get(name, {}).items()})

    def __repr__(self) -> str:
        sizes = ", ".join(f"{n_rows(table):,} {name}" for name, table in self.tables.items())
        return f"<{type(self).__name__}: {sizes}>"

    def _repr_html_(self) -> str:
        return "".join(self.frame(name).to_html(max_rows=20) for name in self.tables)


def _with_seconds(timings: dict[str, Any], seconds: dict[str, float]) -> dict[str, Any]:
    steps = {name: value for name, value in timings.items() if name != "total"}
    of_steps = sum(own["total"] for own in steps.values() if isinstance(own, dict))
    total = timings.get("total", of_steps) + sum(seconds.values())
    return steps | {name: round(value, 3) for name, value in (seconds | {"total": total}).items()}


@dataclass(repr=False)
class ResultWithSites(Result):
    EXTRA_SITE_COLUMNS: ClassVar[tuple[str, ...]] = ()

    regions: ResultRegions
    site_groups: Iterable[SiteGroup]  # may be read again and again

    @classmethod
    def files(cls, report: bool) -> list[str]:
        return [*super().files(report), "regions.tsv", "sites.tsv", "sites.bed"]

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each site, as in sites.tsv."""
        return site_frame(self.site_groups, self.regions, self._site_columns())

    def text_columns(self) -> set[str]:
        of_sites = {"motif", "name", "region", "gene", "chromosome", "strand", "sequence", "module"}
        return super().text_columns() | of_sites

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_table(folder / "regions.tsv", self.regions.table())
        write_sites(folder, self.site_groups, self.regions, self._site_columns(), self.weak_motifs())

    def weak_motifs(self) -> set[str]:
        """Those that were tested and are not significant, which sites.bed leaves out."""
        return set()

    def _site_columns(self) -> list[str]:
        conservation = ["conservation"] if self.run["species"] else []
        return [*SITE_COLUMNS, *self.EXTRA_SITE_COLUMNS, *conservation]

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        regions = ResultRegions.from_table(read_table(folder / "regions.tsv", run["text_columns"]))
        groups = list(read_site_groups(folder / "sites.tsv", regions, run["text_columns"]))
        return super()._read_fields(folder, run) | {"regions": regions, "site_groups": groups}


@dataclass(repr=False)
class Answer(Result, ABC):
    """A result with an answer in words, a main figure and a report."""

    has_report = True

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The answer, in a sentence or two."""

    @property
    @abstractmethod
    def is_significant(self) -> bool: ...

    @abstractmethod
    def overview(self) -> Drawing:
        """The main figure."""

    def plot(self) -> "Figure":
        """The main figure, as a matplotlib Figure."""
        from cismo.report.plotting import to_figure

        return to_figure(self.overview())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}>"

    def _repr_html_(self) -> str:
        section = Section("")
        section.figure("overview", self.overview(), "")
        return Page("", [(self.verdict, self.is_significant)], [section]).html(fragment=True)


@dataclass(repr=False)
class Finding(ResultWithSites, Answer):
    """An answer about a set of regions, with its sites. It may share its page with others."""

    @abstractmethod
    def section(self) -> Section: ...

    @abstractmethod
    def methods(self) -> str:
        """What was done, as a paper would say it."""

    def page(self) -> Page:
        return page_of([self], self.run)

    def add_site_map(
        self, section: Section, name: str, groups: Sequence[SiteGroup], what: str, with_positions: bool = True
    ) -> None:
        section.text("Where the sites lie", "heading")
        if with_positions and groups:
            caption = f"Sites of {what}. Dotted: if they were spread evenly."
            section.figure(f"{name}-positions", positions(groups, self.regions), caption)
        caption = f"Sites of {what}, the regions with most sites first."
        if self.regions.conservation is not None:
            caption += " Darker grey is better conserved."
        section.figure(f"{name}-site-map", site_map(self.regions, groups), caption)


def page_of(findings: Sequence[Finding], whole: dict[str, Any]) -> Page:
    """Of one or several analyses of one set. `whole` is the record of them all."""
    runs, sections = [finding.run for finding in findings], [finding.section() for finding in findings]
    sections += [input_section(run, f"Input of {run['command']}" if len(runs) > 1 else "Input") for run in runs]
    sections.append(methods_section(runs[0], [finding.methods() for finding in findings]))
    answers = [(finding.verdict, finding.is_significant) for finding in findings]
    return Page(f"cismo: {_subject(runs[0], whole.get('labels', {}))}", answers, sections)


def _subject(run: dict[str, Any], labels: dict[str, Any]) -> str:
    """`labels` set a task apart from the others of its batch."""
    if labels:
        return ", ".join(str(value) if name == "set" else f"{name} {value}" for name, value in labels.items())
    given = run["parameters"]
    return file_of_sets(given) or f"{run['set']['regions']:,} regions of {Path(given['input']).name}"


def file_of_sets(parameters: dict[str, Any]) -> str:
    """The name of the file that the genes or their values came from, if any."""
    files = parameters.get("genes"), parameters.get("expression")
    return next((Path(file).name for file in files if isinstance(file, str) and not file.startswith("<")), "")


def regions_of(promoters: Promoters) -> ResultRegions:
    source, rows = promoters.source, promoters.rows
    return ResultRegions.of(source.regions, rows, conservation(source, rows) if source.species else None)


def site_group(matrix: Matrix, sites: Sites, sequences: Sequences, regions: ResultRegions, **extra: Array) -> SiteGroup:
    return group_of_letters(matrix, sites, sites.letters(sequences, matrix.width), regions, extra)


def group_of_letters(
    matrix: Matrix, sites: Sites, codes: Array, regions: ResultRegions, extra: dict[str, Array]
) -> SiteGroup:
    letters = np.ascontiguousarray(to_ascii(codes)).view(f"S{matrix.width}").ravel()
    if regions.conservation is not None:
        covered = (regions.offsets[sites.sequence] + sites.start)[:, None] + np.arange(matrix.width)
        extra["conservation"] = regions.conservation[covered].mean(axis=1) / MAX_IDENTITY
    return SiteGroup(matrix.id, matrix.name, matrix.width, sites, letters, extra)
