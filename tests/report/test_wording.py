"""Figures are put into words that claim no more than is known."""

import random

import pytest

import cismo
from cismo.cli.terminal import format_table
from cismo.engine.compare import gives_name
from cismo.report.page import Section
from cismo.report.wording import chance, place
from tests.support.data import planted


@pytest.mark.parametrize(
    ("value", "words"),
    [(0.031, "p = 0.031"), (1e-10, "p ≤ 1e-10"), (3e-40, "p = 3e-40"), (8e-298, "p ≤ 1e-250"), (0.0, "p ≤ 1e-250")],
)
def test_a_floor_is_a_bound(value, words):
    assert chance("p", value) == words


def test_tables_show_bounds_only_for_p_and_q_values():
    table, section = {"score": [0.0], "p_value": [1e-10], "q_value": [0.0]}, Section("")
    section.table(table, {name: name for name in table})
    assert [cell.content for cell in section.blocks[0]["rows"][0]] == ["0.00", "≤ 1e-10", "≤ 1e-250"]
    assert format_table(table).endswith("0.00   ≤ 1e-10  ≤ 1e-250")


def test_places():
    assert [place(at, "start") for at in (-200, 35.2, 0)] == [
        "200 bp before the start",
        "35 bp after the start",
        "at the start",
    ]
    assert place(-12, "summit") == "12 bp from the summit"


@pytest.mark.parametrize(("word", "name"), [("TTACCCGG", "REB1"), ("AGCGCGAT", "")])
def test_only_a_match_beyond_chance_names_a_motif(word, name):
    rng = random.Random(0)
    found = cismo.motifs({f"g{n}": planted(rng, word, 100) for n in range(100)}, n_motifs=1)
    closest = found.matches.iloc[0]
    assert closest["similarity"] >= 0.7 and gives_name(closest["similarity"], closest["q_value"]) == bool(name)
    assert name in found.motifs["best_match"][0] and bool(found.motifs["best_match"][0]) == bool(name)
    assert ("resembles" in found.verdict) == bool(name) and "p ≤ 1e-10" in found.verdict
