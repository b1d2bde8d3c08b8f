"""Routes by which random DNA could pass for a finding."""

import json
import random
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from Bio import motifs as biopython

import cismo
from cismo.engine.dna import Sequences, reverse_complement
from cismo.engine.modules import trust
from cismo.engine.provenance import Discovery, Origin, SearchOptions, sketch_of
from cismo.io.motifs import meme
from tests.support.data import dna, fasta, matrix_for

AP1 = "ATGACTCATC"
QUICK_MOTIFS = {"library": "jaspar:diatoms", "n_motifs": 3, "null_sets": 8}
QUICK_MODULES = {"population": 30, "generations": 8, "restarts": 1, "pairs": 0}


def genes(first, stop):
    return [f"g{n}" for n in range(first, stop)]


@pytest.fixture(scope="module")
def promoters(tmp_path_factory):
    """The first 60 of 700 have an AP-1 site."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("promoters") / "all.fa"
    texts = (dna(rng, 150) + (AP1 if n < 60 else dna(rng, 10)) + dna(rng, 140) for n in range(700))
    path.write_text(fasta(zip(genes(0, 700), texts, strict=True)))
    return path


@pytest.fixture(scope="module")
def noise(promoters):
    """The motifs.meme of 60 random genes."""
    found = cismo.motifs(promoters, genes(100, 160), **QUICK_MOTIFS)
    assert not found.significant
    return found.save(promoters.parent / "noise", report=False) / "motifs.meme"


@pytest.fixture(scope="module")
def signal(promoters):
    return cismo.motifs(promoters, genes(0, 30), **QUICK_MOTIFS)


class TestOwnMotifs:
    def test_a_sketch_knows_its_dna_on_either_strand_and_in_part(self):
        rng = random.Random(1)
        seen, short = dna(rng, 600), dna(rng, 15)
        discovery = Discovery("", 2, None, sketch_of(Sequences.of([seen, short]), np.array([1 << 40, 2 << 40], "u8")))
        asked = [reverse_complement(seen), dna(rng, 300) + seen[200:360], short, dna(rng, 600), seen[100:130]]
        fingerprints = np.array([9, 9, 2, 9, 9], "u8") << np.uint64(40)
        assert discovery.has_seen(Sequences.of(asked), fingerprints).tolist() == [True, True, True, False, False]

    def test_other_tools_read_the_file_and_it_holds_no_sequence(self, noise, promoters):
        assert len(biopython.parse(StringIO(noise.read_text()), "minimal")) == 3
        assert promoters.read_text().split(">g100\n")[1][:24] not in noise.read_text()

    def test_the_genes_that_a_motif_was_found_in_are_no_control_for_it(self, noise, promoters):
        def table(control):
            return cismo.enrich(promoters, genes(300, 700), control_genes=control, library=noise).enrichment

        assert set(table(genes(100, 160)).tested_on) == {"nothing"}
        assert table(genes(100, 200)).z.tolist() == table(genes(160, 200)).z.tolist()

    def test_enrich_gives_the_discoverys_p_value_under_any_names(self, noise, promoters, tmp_path):
        exported = cismo.export(promoters, tmp_path / "set.fa", genes=genes(100, 160))
        exported.write_text(exported.read_text().replace(">g", ">renamed"))
        converted = cismo.convert(noise, tmp_path / "again.meme", to="meme")
        for table in (
            cismo.enrich(promoters, genes(100, 160), library=noise).enrichment,
            cismo.enrich(exported, library=converted).enrichment,
        ):
            assert set(table.tested_on) == {"discovery"}
            assert table.q_value.min() > 0.05

    def test_enrich_tests_on_the_other_genes(self, promoters, signal):
        best = cismo.enrich(promoters, genes(15, 60), library=signal).enrichment.iloc[0]
        assert (best.tested_on, best.n_tested, best.n_genes) == ("other genes", 30, 30)
        assert best.q_value < 1e-10
        assert set(cismo.enrich(promoters, genes(30, 60), library=signal).enrichment.tested_on) == {"set"}
        assert cismo.enrich(promoters, genes(0, 10), library=signal).enrichment.p_value.isna().all()

    def test_modules_finds_them_afresh_in_each_fold(self, promoters, noise, signal):
        nothing = cismo.modules(promoters, genes(100, 160), library=noise, **QUICK_MODULES)
        assert nothing.p_value > 0.05 and nothing.heldout_auc < 0.6
        something = cismo.modules(promoters, genes(0, 30), library=signal, **QUICK_MODULES)
        assert something.heldout_auc > 0.95 and something.run["motifs_found_in_folds"]

    def test_modules_counts_only_the_unseen_of_a_wider_set(self, promoters, noise):
        scores = cismo.modules(promoters, genes(140, 200), library=noise, **QUICK_MODULES).scores
        assert scores.region[scores.heldout_score.isna()].tolist() == genes(140, 160)

    @pytest.mark.parametrize("kind", ["jaspar", "homer", "transfac"])
    def test_a_file_that_lost_the_record_gives_no_figures(self, promoters, noise, tmp_path, kind):
        library = cismo.convert(noise, tmp_path / "library", to=kind)
        known = cismo.enrich(promoters, genes(100, 160), library=library)
        assert known.enrichment.q_value.isna().all() and known.verdict.startswith("Not tested")
        model = cismo.modules(promoters, genes(100, 160), library=library, **QUICK_MODULES)
        saved = json.loads((model.save(tmp_path / "model") / "model.json").read_text())
        assert saved["heldout_auc"] is saved["p_value"] is None
        assert "cannot be validated" in model.verdict

    def test_no_permutation_test(self, promoters, noise, caplog):
        quick = {"generations": 2, "restarts": 1, "folds": 0}
        result = cismo.modules(promoters, genes(100, 160), library=noise, permutations=2, **quick)
        assert result.figures.permutation_p_value is None
        assert "No labels are shuffled" in caplog.text

    def test_a_damaged_record_is_an_error(self, promoters, noise, write):
        lines = noise.read_text().splitlines(keepends=True)
        del lines[next(n for n, line in enumerate(lines) if line.startswith("# cismo-dna"))]
        with pytest.raises(cismo.CismoError, match="damaged"):
            cismo.enrich(promoters, genes(100, 160), library=write("cut.meme", "".join(lines)))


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

    def test_most_of_a_store_is_compared_with_the_rest(self, promoters):
        result = cismo.enrich(promoters, genes(0, 620), library="jaspar:diatoms")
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


def test_a_p_value_that_numpy_computed_is_recorded():
    discovery = Discovery("input", 12, SearchOptions(False, "auto", (6,), (1,), 0, "both", 0), np.arange(3))
    lines = meme.write_origins([replace(matrix_for("m", AP1), origin=Origin(discovery, 1, np.float64(0.25)))])
    assert meme.read_origins(lines, 2, Path("motifs.meme"))["m"].p_value == 0.25
