import numpy as np
import pytest

import cismo
from cismo.io import maf
from cismo.io.maf import MafPiece


def test_alignments(public_files):
    for path, facts in public_files("maf"):
        blocks = list(MafPiece(path).blocks(float, same_rows=False))
        rows = [row for block in blocks for row in block.rows]
        assert f"{len(blocks)} blocks, {len(rows)} s rows" in facts, path
        assert "NM_" in facts or f"; {len({maf.split_source(row.source)[0] for row in rows})} species" in facts, path


@pytest.mark.parametrize(
    ("inputs", "n_species"),
    [
        ({"maf": "hg16_upstream5000_2genes.maf"}, 2),
        ({"maf": "maffrags_upstream100_hg16.maf"}, 2),
        ({"maf": "hg18_ENr334-100k.maf.gz", "annotation": "hg18_gencode.ENr334.gp"}, 3),
        ({"maf": "hg38_cactus_chr16*", "annotation": "hg38_cactus_refseq.gtf", "genome": "hg38_cactus_ref.fa.gz"}, 7),
    ],
)
def test_real_alignments_build(real_data, tmp_path, inputs, n_species):
    paths = {name: sorted((real_data / "alignments").glob(pattern)) for name, pattern in inputs.items()}
    store = cismo.build(tmp_path / "s", **{name: found if name == "maf" else found[0] for name, found in paths.items()})
    assert len(store.species) == n_species
    assert 0 < store.tracks(np.arange(len(store))).votes.max() <= n_species


def test_the_100_way_alignment(real_data, tmp_path, write):
    path = real_data / "alignments/hg19_100way_chr22.516alignments.maf.gz"
    start = int(next(MafPiece(path).blocks(float)).rows[0].fields[2])
    store = cismo.build(tmp_path / "s", maf=path, regions=write("r.bed", f"22\t{start}\t{start + 2_000_000}\n"))
    assert len(store.species) > 40
