import random

import pytest

import cismo
from tests.support.data import dna, fasta, read_fasta, read_tsv


@pytest.fixture
def picked(tmp_path, write):
    """The regions that a gene list picks."""
    names = ["NM_000017.4", "ENSG00000182378.14_PAR_Y", "Y54G11A.17", "Y54G11A.1", "SEPT2", "TP53", "MYC", "b", "B"]
    promoters = write("p.fa", fasta((name, dna(random.Random(name), 20)) for name in names))

    def picked(content, **options):
        genes = content if isinstance(content, list) else write("genes", content)
        return list(read_fasta(cismo.export(promoters, tmp_path / "o.fa", genes=genes, force=True, **options)))

    return picked


@pytest.fixture
def export(tmp_path):
    return lambda store, **options: read_fasta(cismo.export(store, tmp_path / "o.fa", force=True, **options))


@pytest.fixture
def public_files(real_data):
    def public_files(*folders):
        rows = [row for row in read_tsv(real_data / "formats/facts.tsv") if row["file"].startswith(folders)]
        assert rows
        return [(real_data / "formats" / row["file"], row["what it holds"]) for row in rows]

    return public_files
