"""The table and the verdict of `predict`, and the sites behind a model's scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cismo.engine.matrix import Sites
from cismo.engine.scan.scanner import LEVELS
from cismo.errors import examples
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.methods.modules.predict import ModelScores, RankedTargets
from cismo.options.modules import USUAL_FDR
from cismo.report.wording import chance
from cismo.results.base import SIGNIFICANT, ResultWithSites, frame_of, regions_of, site_group

MODEL_SITE_COLUMNS = ("module", "term", "name")


@dataclass(repr=False)
class Prediction(ResultWithSites):
    """What `predict` returns."""

    TABLES = ("scores",)
    EXTRA_SITE_COLUMNS = MODEL_SITE_COLUMNS

    scores = frame_of("scores", "A row for each region, best first, as in scores.tsv.")

    @classmethod
    def of(cls, targets: RankedTargets, run: dict[str, Any]) -> Self:
        scored = targets.scored
        regions = regions_of(scored.promoters)
        order = np.lexsort((-scored.scores, -scored.values) if scored.saved.curve else (-scored.scores,))
        table = {
            "region": regions.name[order],
            "score": scored.scores[order],
            "call": targets.is_called[order],
            "gene": regions.gene[order],
            "q_value": targets.q_values[order],
            "fitted": targets.fitted[order],
        }
        if scored.saved.curve:
            table["prediction"] = scored.values[order]
        return cls({"scores": table}, run, regions, sites_behind(scored, regions))

    @property
    def leading_columns(self) -> list[str]:
        """Those that answer the question: a model of values is asked for its predictions."""
        columns = list(self.tables["scores"])
        return ["region", "prediction", "gene", "fitted"] if "prediction" in columns else columns

    @property
    def false_discovery_rate(self) -> float | None:
        """The share of the calls outside the model's own set that chance would give as well; None without any."""
        return self.run["false_discovery_rate"]

    @property
    def verdict(self) -> str:
        """How many new regions are called, and how far to trust that."""
        p_value = self.run.get("model_p_value")
        if p_value is None:
            return f"{self._findings()} The model was not validated, so it may fit nothing but chance."
        if p_value > SIGNIFICANT:
            failure = f"the model failed on unseen regions ({chance('p', p_value)})"
            return f"Do not trust these calls: {failure}. {self._findings()}"
        return self._findings()

    def _findings(self) -> str:
        if "prediction" not in self.tables["scores"]:
            return self._calls()
        values = np.array(self.tables["scores"]["prediction"], float)
        values = values[~np.isnan(values)]
        text = f"{len(values):,} regions have a predicted value"
        text += f", from {values.min():.4g} to {values.max():.4g}." if len(values) else "."
        if (r := self.run.get("model_heldout_r")) is not None:
            text += f" The model's held-out r was {r:z.2f}."
        asked = self.run["parameters"]
        return f"{text} {self._calls()}" if asked.get("fdr") or asked.get("model_threshold") else text

    def _calls(self) -> str:
        """New candidates come first: that a model calls the set that it was fitted to is no news."""
        run, rate, table = self.run, self.false_discovery_rate, self.tables["scores"]
        fdr, least, n_new = run.get("called_at_fdr"), run.get("least_q_value"), run["n_new_called"]
        rule = "the model's threshold" if fdr is None else f"a false discovery rate of {100 * fdr:g}%"
        if rate is None and least is None:
            text = f"{run['n_called']:,} of {len(self.regions):,} regions are called at {rule}."
            return f"{text} All are of the model's own set; a false discovery rate needs other regions."
        text = f"{f'{n_new:,}' if n_new else 'No'} new candidate{'s' * (n_new != 1)}"
        text += f" among {len(self.regions):,} regions, at {rule}"
        if rate is None:
            text += f". The best has a q-value of {least:.2g}."
            text += " scores.tsv ranks them all; a higher --fdr calls more." * (least != 1)
        else:
            rows = zip(table["gene"], table["region"], table["call"], table["fitted"], strict=True)
            names = dict.fromkeys(gene or region for gene, region, call, fitted in rows if call and fitted != "set")
            text += f": {examples(names)}".removesuffix(".") + f". Shuffled DNA would give about {rate:.0%} as many."
            text += " The rate says only that their sites are beyond chance, not that the factors regulate them."
            if fdr is None and rate > USUAL_FDR:
                text += f" A false discovery rate of {USUAL_FDR:.0%} leaves {run['n_new_usable']:,}."
        if n_fitted := run["n_called"] - n_new:
            text += f" The model also calls {n_fitted:,} of the set that it was fitted to."
        return text


def sites_behind(scored: ModelScores, regions: ResultRegions) -> list[SiteGroup]:
    groups, sequences = [], scored.promoters.load()
    for number, matrix in enumerate(scored.saved.matrices):
        own = scored.sites[scored.sites["matrix"] == number]
        sites = Sites(own["promoter"], own["start"], own["reverse"].astype(bool), own["level"] / LEVELS)
        modules = np.strings.add(b"K", (own["module"] + 1).astype("S1"))
        groups.append(site_group(matrix, sites, sequences, regions, module=modules, term=own["term"] + 1))
    return groups
