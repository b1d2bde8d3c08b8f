"""Figures of a module search."""

from collections.abc import Mapping, Sequence

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.modules.model import Module, Single
from cismo.report.drawing import CONTROL, SET, Figure, canvas, draw_logo, draw_null, new_figure, short, styled

_ARROWS = {">": "->", "<": "<-", "*": "<->"}
_ROW, _MARGIN, _GAP = 3.9, 8, 9


@styled()
def diagram(modules: Sequence[Module], library: Mapping[str, Matrix]) -> Figure:
    """A row per single or pair. Arrows show the orientations that a pair allows."""
    terms = [(module, term) for module in modules for term in module.terms]
    members = [[term.matrix] if isinstance(term, Single) else term.matrices for _, term in terms]
    first = max(max(library[names[0]].width for names in members), 8)
    second = max((library[names[1]].width for names in members if len(names) > 1), default=0)
    figure, axes = canvas(_MARGIN + first + _GAP + max(second, 14), _ROW * len(terms))
    for row, ((module, term), names) in enumerate(zip(terms, members, strict=True)):
        y = _ROW * (len(terms) - 1 - row) + 0.8
        which = f"K{list(modules).index(module) + 1}\n" if len(modules) > 1 else ""
        worth = (
            f"weight {term.impact:+.2f}" if module.placement else f"impact {term.impact:.2f}\nup to {term.count}\u00d7"
        )
        axes.text(0, y + 1, which + worth, va="center", color="#555555")
        for place, name in enumerate(names):
            matrix, x = library[name], _MARGIN + place * (first + _GAP)
            draw_logo(axes, matrix.frequencies, x, y)
            cutoff = term.cutoff if isinstance(term, Single) else term.cutoffs[place]
            threshold = f"@ {cutoff:g}" if module.placement else f"≥ {cutoff:.2f}"
            axes.text(x, y + 2.2, f"{short(matrix.name or matrix.id, 20)} {threshold}")
            if not isinstance(term, Single):
                axes.annotate(
                    "",
                    (x + matrix.width, y - 0.35),
                    (x, y - 0.35),
                    arrowprops={"arrowstyle": _ARROWS[term.orientations[place]]},
                )
        if not isinstance(term, Single):
            ends = _MARGIN + library[names[0]].width + 0.6, _MARGIN + first + _GAP - 0.6
            axes.plot(ends, [y + 0.7] * 2, color="#555555", linestyle="--", linewidth=1)
            distance = " to ".join(map(str, dict.fromkeys(term.distance)))
            axes.text(sum(ends) / 2, y + 0.9, f"{distance} bp", ha="center")
    return figure


@styled()
def separation(scores: Array, in_set: Array, threshold: float, held_out: tuple[Array, Array, float] | None) -> Figure:
    """`held_out` has each promoter's score and fold, and the AUC."""
    figure = new_figure(8, 2.7)
    histogram, *curves = figure.subplots(
        1, 2 if held_out else 1, squeeze=False, width_ratios=[1.7, 1][: 1 + bool(held_out)]
    )[0]
    x, tallest = np.linspace(0, 1, 200), 1.0
    for own, colour, label in ((scores[~in_set], CONTROL, "Control"), (scores[in_set], SET, "Set")):
        heights = histogram.hist(own, np.linspace(0, 1, 26), density=True, color=colour, alpha=0.55, label=label)[0]
        tallest = max(tallest, np.max(heights))
        if own.std() > 0:
            histogram.plot(
                x, np.exp(-0.5 * ((x - own.mean()) / own.std()) ** 2) / (own.std() * np.sqrt(2 * np.pi)), color=colour
            )
    histogram.axvline(threshold, color="#333333", linestyle=":", label="Threshold")
    histogram.set(
        title="Scores, with fitted normals", xlabel="Promoter score", ylabel="Density", ylim=(0, 1.1 * tallest)
    )
    histogram.legend()
    if held_out:
        (axes,), (values, folds, auc) = curves, held_out
        rates = [
            _true_rate(values[folds == k], in_set[folds == k], x)
            for k in np.unique(folds[folds >= 0])
            if len(set(in_set[folds == k])) > 1
        ]
        axes.plot([0, *x], [0, *np.mean(rates, axis=0)], color=SET)
        axes.plot([0, 1], [0, 1], color=CONTROL, linestyle=":")
        axes.set(
            title=f"Model alone, AUC {auc:.2f}", xlabel="Share of the control called", ylabel="Share of the set called"
        )
    return figure


def _true_rate(scores: Array, in_set: Array, false_rates: Array) -> Array:
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    false, true = (
        1 - np.searchsorted(np.sort(own), thresholds) / len(own) for own in (scores[~in_set], scores[in_set])
    )
    return np.interp(false_rates, false, true)


@styled()
def gain(baseline_auc: float, added_auc: float) -> Figure:
    figure = new_figure(8, 1.3)
    axes, aucs = figure.subplots(), np.array([baseline_auc + added_auc, baseline_auc])
    bars = axes.barh(["With the matrices", "Length and composition alone"], aucs - 0.5, left=0.5, color=[SET, CONTROL])
    axes.bar_label(bars, [f"{auc:.2f}" for auc in aucs], padding=3)
    axes.set(xlim=(0.5, 1.04), xlabel="Held-out AUC")
    return figure


@styled()
def search(history: Array, fitness: float, permuted: Sequence[float]) -> Figure:
    figure = new_figure(8, 2.1)
    progress, *shuffles = figure.subplots(1, 2 if permuted else 1, squeeze=False)[0]
    for column, colour, label in zip(history.T, (SET, CONTROL), ("Best", "Mean"), strict=True):
        progress.plot(np.arange(len(history)) + 1, column, color=colour, label=label)
    progress.set(title="Fitness by generation, before pruning", xlabel="Generation", ylabel="Fitness")
    progress.legend()
    for axes in shuffles:
        title = f"This model (line) and {len(permuted)} label shuffles"
        draw_null(axes, permuted, fitness, title=title, xlabel="Fitness", ylabel="Searches")
    return figure
