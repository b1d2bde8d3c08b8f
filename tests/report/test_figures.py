from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from cismo.engine.matrix import Sites
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.report.charts import ticks
from cismo.report.drawing import COLOURS, Drawing, Shading, Shapes, Text
from cismo.report.heatmap import heatmap
from cismo.report.motif_figures import site_map
from cismo.report.plotting import to_figure
from tests.support.data import matrix_for


def marks_of(drawing, kind):
    return [mark for mark in drawing.marks if isinstance(mark, kind)]


def test_a_letter_is_as_high_as_its_information():
    drawing = Drawing(30, 100)
    drawing.logo(np.array([[0, 0, 1, 0], [0.25] * 4, [0.5, 0.5, 0, 0]]), 0, 0, 10, 100, flip=True)
    codes, boxes = drawing.marks[0]
    assert "".join("ACGT"[code] for code in codes) == "GTC"
    assert boxes[:, [0, 1, 3]] == pytest.approx(np.array([[0.4, 75, 25], [0.4, 50, 25], [20.4, 0, 100]]))


def test_ticks_are_round():
    assert ticks((-800, 0), 5) == [-800, -600, -400, -200, 0]
    assert ticks((0.48, 1), 6) == pytest.approx([0.5, 0.6, 0.7, 0.8, 0.9, 1])
    assert ticks((0, 2), 10, whole=True) == [0, 1, 2]


def test_the_site_map_shades_by_conservation_and_puts_sites_in_place():
    columns = {"region": ["a", "b"], "gene": ["<a>", "$b"], "length": [80, 160], "chromosome": ["", ""]}
    regions = ResultRegions.from_table(columns | {"start": [-1, -1], "strand": ["+", "+"]})
    regions = replace(regions, conservation=np.repeat(np.uint8([200, 0, 200]), 80))
    sites = Sites(np.array([1]), np.array([36]), np.array([False]), np.array([1.0]))
    drawing = site_map(regions, [SiteGroup("m", "", 8, sites, np.array([b"A" * 8]))])

    opacity, (left, top, width, height) = marks_of(drawing, Shading)[0]
    assert (opacity > 0).tolist() == [[False] * 10 + [True] * 10] * 2
    (site,) = (mark for mark in marks_of(drawing, Shapes) if mark.colour == COLOURS[0] and mark.thickness)
    assert site.points.mean(axis=1)[0] == pytest.approx((left + width / 4, top + height / 4), abs=1)
    in_svg = [element.text for element in ElementTree.fromstring(drawing.svg()) if element.tag.endswith("text")]
    assert in_svg[:1] == ["m"] and {"<a>", "$b"} < set(in_svg)
    assert [text.get_text() for text in to_figure(drawing).axes[0].texts] == in_svg


def test_the_heatmap_marks_the_significant_cell_under_its_set():
    z = np.array([[0.5, -0.2, 1.0], [0.1, 6.0, -1.0]])
    drawing = heatmap([matrix_for("a", "ACGT"), matrix_for("b", "GGCC")], ["A", "B"], ["x", "y", "w"], z, z > 5)
    labels = {text.text: text for text in marks_of(drawing, Text)}
    dot, _in_the_key = (mark.points for mark in marks_of(drawing, Shapes) if mark.points.shape[1] > 4)
    assert dot.mean(axis=1).tolist() == [pytest.approx([labels["y"].x, labels["B"].y], abs=1)]
