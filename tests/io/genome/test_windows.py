import pytest

import cismo
from tests.naive.oligomers import reverse_complement
from tests.support.data import fasta
from tests.support.small_files import ONE, block

CIRCLE = "c|x|region|1|100|.|+|.|ID=c;Is_circular=true\n"
CIRCLE += "c|x|gene|6|30|.|+|.|ID=a\nc|x|gene|71|95|.|-|.|ID=b\n"


@pytest.mark.parametrize("inputs", [{"genome": fasta({"c": ONE})}, {"maf": block("h.c", "m.c").replace("101", "100")}])
def test_a_circular_chromosome_wraps(build_from_texts, export, inputs):
    store = build_from_texts(annotation=CIRCLE + "c|x|gene|91|110|.|-|.|ID=across\n", upstream=20, **inputs)
    assert export(store, mask="strict:1" if "maf" in inputs else "none") == {
        "a": ONE[85:] + ONE[:5],
        "b": reverse_complement(ONE[95:] + ONE[:15]),
        "across": reverse_complement(ONE[10:30]),
    }
    trimmed = build_from_texts(annotation=CIRCLE, upstream=20, trim_at_genes=True, repeats="c|0|2\n", **inputs)
    assert export(trimmed, mask="repeats")["a"] == ONE[95:] + "NN" + ONE[2:5]


@pytest.mark.parametrize(
    ("remark", "wraps"), [("[topology=circular]", True), ("depth=1.00x circular=true", True), ("circular=N", False)]
)
def test_a_fasta_header_may_say_circular(build_from_texts, export, remark, wraps):
    store = build_from_texts(annotation="c|5|30|a|0|+\n", genome=fasta({f"c {remark}": ONE}), upstream=20)
    assert export(store) == {"a": ONE[85:] * wraps + ONE[:5]}


def test_sites_beyond_the_origin_get_their_true_place(build_from_texts, write, tmp_path):
    store = build_from_texts(annotation=CIRCLE, upstream=20, genome=fasta({"c": "A" * 7 + "CCGTCT" + "A" * 87}))
    library = write("m", ">m\nA 0 0 0 0 0 0\nC 9 9 0 0 9 0\nG 0 0 9 0 0 0\nT 0 0 0 9 0 9\n")
    cismo.scan(store, library=library, cutoff=1).save(tmp_path / "o", report=False)
    assert (tmp_path / "o/sites.bed").read_text().split()[:3] == ["c", "7", "13"]
