import random
from pathlib import Path

import pytest

import cismo
from tests.support.data import dna, fasta, read_tsv
from tests.support.peaks import ANYWHERE, CENTRAL, both_strands, with_sites

QUICK = {"n_motifs": 2, "null_sets": 0, "library": "jaspar:fungi"}


def row_of(word, result):
    (row,) = (row for row in result.motifs.itertuples() if word[2:-2] in both_strands(row.consensus))
    return row


class TestMotifs:
    def test_positions_count_from_the_summits(self, cli, write):
        rng = random.Random(0)
        summits = [rng.randint(20, 60) for _ in range(60)]
        write("genome.fa", fasta({"chr1": "".join(with_sites(rng, 200, at) + dna(rng, 800) for at in summits)}))
        rows = (f"chr1\t{1000 * n}\t{1000 * n + 200}\tx{n}\t0\t.\t5\t5\t5\t{at}\n" for n, at in enumerate(summits))
        store = cismo.build("s", genome="genome.fa", regions=write("a.narrowPeak", "".join(rows)))
        found = cismo.load_result(cismo.motifs(store, **QUICK).save("out", report=False))
        assert abs(row_of(CENTRAL, found).position) <= 2
        assert row_of(CENTRAL, found).centre_p_value < 1e-30 < 0.05 < row_of(ANYWHERE, found).centre_p_value
        assert [int(row["summit"]) for row in read_tsv(Path("out/regions.tsv"))] == summits
        page = Path(found.save("again"), "report.html").read_text().replace("&#39;", "'")
        assert "They gather at the peak's summit" in page and "CentriMo" in page
        assert not any("region's end" in path.read_text() for path in Path("again/figures").iterdir())

    @pytest.mark.parametrize(
        ("stem", "options", "position", "is_tested"),
        [
            ("peak", {}, 0, True),
            ("g", {}, -50, True),  # these may be peaks too
            ("g", {"treat_as": "peaks"}, 0, True),
            ("peak", {"treat_as": "promoters"}, -50, False),
            ("g", {"genes": [f"g{number}" for number in range(35)]}, -50, False),
        ],
    )
    def test_a_fasta_file(self, stem, options, position, is_tested):
        rng = random.Random(0)
        found = cismo.motifs({f"{stem}{n}": with_sites(rng, 100, 50) for n in range(40)}, **QUICK, **options)
        assert abs(row_of(CENTRAL, found).position - position) <= 2
        assert ("centre_p_value" in found.motifs) == is_tested
