import random
from pathlib import Path

import numpy as np
import pytest

import cismo
from cismo.engine.modules import trust
from tests.support.ap1 import QUICK_MOTIFS, genes
from tests.support.data import dna, fasta, matrix_for


def coding_like(rng, length):
    """Random DNA with a worn GAA repeat every 600 bp or so."""
    pieces = (rng.choice(["GAAGAAGAAG", "GAAGATGAAG"]) if rng.random() < 0.08 else dna(rng, 50) for _ in range(length))
    return "".join(next(pieces) for _ in range(length // 20))[:length]


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """Its repeats are in lower case, and its second half is GC-rich."""
    rng, path = random.Random(2), tmp_path_factory.mktemp("genome") / "genome.fa"
    text = coding_like(rng, 400_000).replace("GAAGAAGAAG", "gaagaagaag") + dna(rng, 400_000, "ACCGGT")
    path.write_text(f">chr1\n{text}\n")
    return path, text


class TestControls:
    def test_what_all_such_dna_holds_is_no_finding_against_shuffles(self, write):
        rng = random.Random(3)
        path = write("a.fa", fasta((n, coding_like(rng, 100)) for n in range(30)))
        assert not cismo.motifs(path, **QUICK_MOTIFS).is_significant
        assert not cismo.enrich(path, library=[matrix_for("m", "GAAGAAGAAG")]).is_significant

    def test_most_of_a_store_is_compared_with_the_rest(self, ap1_promoters):
        result = cismo.enrich(ap1_promoters, genes(0, 620), library="jaspar:diatoms")
        assert result.run["control"]["description"].startswith("the input's other regions")

    def test_a_store_of_intervals_keeps_matched_windows(self, genome, tmp_path, write):
        path, text = genome
        starts = [*range(1000, 300_000, 2000), *range(500_000, 520_000, 2000)]
        peaks = write("peaks.bed", "".join(f"chr1\t{start}\t{start + 200}\n" for start in starts))
        store = cismo.build(tmp_path / "s", genome=path, regions=peaks, repeats="none")
        windows = store.control_windows()
        places = windows.regions.position
        assert len(windows) > 1000 and set(windows.regions.length) == {200}
        assert np.diff(np.sort([*places, *starts])).min() >= 200
        exported = cismo.export(windows, tmp_path / "windows.fa").read_text().split(">")[1].split("\n", 1)[1]
        assert exported.replace("\n", "") == text[places[0] :][:200].upper()
        found = cismo.motifs(store, **QUICK_MOTIFS)
        assert found.run["control"]["gc"] == pytest.approx(found.run["set"]["gc"], abs=0.01)
        for result in (found, cismo.enrich(store, library=[matrix_for("m", "GAAGAAGA")])):
            assert "windows of the genome" in result.run["control"]["description"]
            assert not result.is_significant
        assert cismo.build(tmp_path / "s", genome=path, regions=peaks, repeats="none", force=True).identity == (
            store.identity
        )
        Path(tmp_path, "s/controls/zarr.json").unlink()
        with pytest.raises(cismo.CismoError, match="damaged"):
            cismo.enrich(tmp_path / "s")

    def test_repeats_are_masked_on_both_sides_or_neither(self, genome, write):
        path, text = genome
        peaks = write("a.fa", fasta((n, text[n : n + 200].upper()) for n in range(0, 300_000, 1000)))
        library = [matrix_for("m", "GAAGAAGAAG")]
        result = cismo.enrich(peaks, control=path, library=library)
        assert (result.run["mask"], result.run["control"]["mean_length"]) == ("none", 200)
        assert not result.is_significant
        assert not cismo.motifs(peaks, control=path, **QUICK_MOTIFS).is_significant
        hard_masked = write("n.fa", f">chr1\n{text[:400_000].replace('gaagaagaag', 'N' * 40)}")
        with pytest.raises(cismo.CismoError, match="replaced by N"):
            cismo.enrich(peaks, control=hard_masked, library=library)

    def test_a_model_gets_no_credit_for_length(self):
        rng = np.random.default_rng(0)
        in_set, folds = np.arange(400) < 100, np.arange(400) % 4
        length = rng.normal(size=400) + in_set
        scores = [length + rng.normal(size=400)] * 4

        def p_value(composition):
            return trust.held_out_p_value(scores, folds, in_set, np.arange(400), composition)

        assert p_value(np.zeros((400, 1))) < 0.001
        assert p_value(length[:, None]) > 0.05


def test_a_universe_may_go_by_other_isoforms_of_the_sets_genes(write):
    rng = random.Random(0)
    records = [(f"NM_{n}{isoform} gene=GENE{n}", dna(rng, 100)) for n in range(60) for isoform in "12"]
    own = write("own.fa", fasta(records[n] for n in (0, 2, 4, 7, 9, 11)))
    quick = {"library": "jaspar:diatoms", "folds": 0, "restarts": 1, "generations": 1}
    result = cismo.modules(own, control=write("all.fa", fasta(records)), **quick)
    assert result.run["control"]["regions"] <= 54


def test_a_control_of_far_shorter_regions_is_joined_or_refused():
    rng = random.Random(0)
    own, short = ({f"r{n}": dna(rng, length) for n in range(count)} for length, count in [(500, 30), (40, 600)])
    quick = {"library": "jaspar:diatoms", "folds": 0, "restarts": 1, "generations": 1}
    assert cismo.modules(own, control=short, **quick).run["control"]["mean_length"] == 500
    with pytest.raises(cismo.CismoError, match="length alone tells them apart"):
        cismo.modules(own, control=dict(list(short.items())[:60]), **quick)
