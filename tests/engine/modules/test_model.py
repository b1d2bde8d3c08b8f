import pytest

from cismo.engine.modules.model import Module, Pair, Placement, Single


def test_notation():
    terms = (
        (Single("A", 6, 0.25, None), Single("B", 5, -0.1, None)),
        (Pair(("A", "C"), (7, 8), "<>", (8, 8), 0.3, None),),
    )
    assert str(Module(200, *terms, Placement("end", 300), -1.5)) == (
        "-1.500 + 0.250 (A@6) - 0.100 (B@5) + 0.300 (A@7<>C@8,8..8) "
        "mostly in 200 bp around the point 300 bp before the end"
    )


@pytest.mark.parametrize(
    ("anchor", "offset", "words"),
    [
        ("start", 300, "400 to 200 bp before the start"),
        ("start", 100, "in the 200 bp before the start"),
        ("start", -100, "in the 200 bp after the start"),
        ("start", -250, "150 to 350 bp after the start"),
        ("summit", 25, "from 125 bp before the summit to 75 bp after it"),
        ("end", 0, "in 200 bp around the end"),
    ],
)
def test_a_window_in_words(anchor, offset, words):
    assert Module(200, placement=Placement(anchor, offset)).whereabouts == f"mostly {words}"
