"""Other projects' test files are read as their facts.tsv describes them."""

import re

import numpy as np
import pytest

import cismo
from cismo.io import maf
from cismo.io.fasta import read_records
from cismo.io.files import open_input
from cismo.io.genes import read_gmt
from cismo.io.genome.annotation import read_annotation
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.sequence import Genome, read_repeats
from cismo.io.maf import MafPiece
from cismo.io.motifs import read_matrices
from cismo.io.tables import read_rows
from tests.support.data import read_tsv


@pytest.fixture
def files(real_data):
    def files(*folders):
        rows = [row for row in read_tsv(real_data / "formats/facts.tsv") if row["file"].startswith(folders)]
        assert rows
        return [(real_data / "formats" / row["file"], row["what it holds"]) for row in rows]

    return files


def test_sequences(files, tmp_path):
    for path, facts in files("2bit", "fasta"):
        if path.suffix == ".2bit":
            genome = Genome.unpack(path, tmp_path / "g", Chromosomes(), float)
            records = [genome.fetch(key, 0, 10**9).tobytes() for key in genome.places]
        else:
            with open_input(path) as reader:
                records = [letters for _, letters in read_records(reader)]
        text = b"".join(records).decode()
        assert f"{len(records)} records, {len(text)} bases" in facts, path
        assert f"lower-case {sum(map(str.islower, text))}, N {text.upper().count('N')}" in facts, path


def test_intervals_and_gene_predictions(files):
    for path, facts in files("bed", "genepred"):
        features = read_annotation(path)
        assert facts.startswith(f"{len(features)} rows"), path
        assert f"{sum(f.strand < 0 for f in features)} minus" in facts or "minus" not in facts, path
        first = features[0]
        assert (
            f"{sum(f.end - f.start for f in features)} bases" in facts
            or f"first {first.name} {first.chromosome}:{first.start}-{first.end}" in facts
        )


def test_gff_and_gtf(files):
    found = {path.name: read_annotation(path) for path, _ in files("gff3", "gtf")}
    gtf, converted = (
        {(f.name, f.start, f.end, f.strand) for f in found[f"kent_ensemblWithVersions.{kind}"]}
        for kind in ("gtf", "gp")
    )
    assert gtf == converted
    counts = {
        "gffutils_FBgn0031208.gtf": 4,
        "gffutils_ensembl_gtf.txt": 2,
        "gffutils_gencode-v19.gtf": 4,
        "gffutils_jgi_gff2.txt": 1,
    }
    counts |= {
        "gffutils_hybrid1.gff3": 1,
        "gffutils_mouse_extra_comma.gff3": 1,
        "gffutils_ncbi_gff3.txt": 5,
        "kent_sacCerTest.gff3": 12,
    }
    counts |= {"kent_ncbiRefSeq.pseudoGenes.gff3": 9, "gffutils_FBgn0031208.gff": 4}
    assert {name: len(found[name]) for name in counts} == counts


def test_motifs(files):
    for path, facts in files("homer", "jaspar", "meme", "transfac"):
        matrices = read_matrices(path)
        assert f"{len(matrices)} motifs, widths {[matrix.width for matrix in matrices]}" in facts, path


def test_alignments(files):
    for path, facts in files("maf"):
        blocks = list(MafPiece(path).blocks(float, same_rows=False))
        rows = [row for block in blocks for row in block.rows]
        assert f"{len(blocks)} blocks, {len(rows)} s rows" in facts, path
        assert "NM_" in facts or f"; {len({maf.split_source(row.source)[0] for row in rows})} species" in facts, path


def test_repeats(files):
    for path, facts in files("repeatmasker"):
        hits = list(read_repeats(path))
        assert facts.startswith(f"{len(hits)} hits"), path
        assert f"{sum(end - start for _, start, end in hits)} bases" in facts, path


def test_lists_and_tables(files):
    for path, facts in files("genelist", "expression"):
        size = len(read_gmt(path) if path.suffix == ".gmt" else read_rows(path))
        assert re.match(rf"{size} (lines|sets)", facts), path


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
