"""A motif is never tested on the DNA that it was found in."""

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
from cismo.engine.provenance import Discovery, Origin, SearchOptions, sketch_of
from cismo.io.motifs import meme
from tests.support.ap1 import AP1, QUICK_MOTIFS, genes
from tests.support.data import dna, matrix_for

QUICK_MODULES = {"population": 30, "generations": 8, "restarts": 1, "pairs": 0}


@pytest.fixture(scope="module")
def noise(ap1_promoters):
    """The motifs.meme of 60 random genes."""
    found = cismo.motifs(ap1_promoters, genes(100, 160), **QUICK_MOTIFS)
    assert not found.significant
    return found.save(ap1_promoters.parent / "noise", report=False) / "motifs.meme"


@pytest.fixture(scope="module")
def signal(ap1_promoters):
    return cismo.motifs(ap1_promoters, genes(0, 30), **QUICK_MOTIFS)


class TestOwnMotifs:
    def test_a_sketch_knows_its_dna_on_either_strand_and_in_part(self):
        rng = random.Random(1)
        seen, short = dna(rng, 600), dna(rng, 15)
        discovery = Discovery("", 2, None, sketch_of(Sequences.of([seen, short]), np.array([1 << 40, 2 << 40], "u8")))
        asked = [reverse_complement(seen), dna(rng, 300) + seen[200:360], short, dna(rng, 600), seen[100:130]]
        fingerprints = np.array([9, 9, 2, 9, 9], "u8") << np.uint64(40)
        assert discovery.has_seen(Sequences.of(asked), fingerprints).tolist() == [True, True, True, False, False]

    def test_other_tools_read_the_file_and_it_holds_no_sequence(self, noise, ap1_promoters):
        assert len(biopython.parse(StringIO(noise.read_text()), "minimal")) == 3
        assert ap1_promoters.read_text().split(">g100\n")[1][:24] not in noise.read_text()

    def test_the_genes_that_a_motif_was_found_in_are_no_control_for_it(self, noise, ap1_promoters):
        def table(control):
            return cismo.enrich(ap1_promoters, genes(300, 700), control_genes=control, library=noise).enrichment

        assert set(table(genes(100, 160)).tested_on) == {"nothing"}
        assert table(genes(100, 200)).z.tolist() == table(genes(160, 200)).z.tolist()

    def test_enrich_gives_the_discoverys_p_value_under_any_names(self, noise, ap1_promoters, tmp_path):
        exported = cismo.export(ap1_promoters, tmp_path / "set.fa", genes=genes(100, 160))
        exported.write_text(exported.read_text().replace(">g", ">renamed"))
        converted = cismo.convert(noise, tmp_path / "again.meme", to="meme")
        for table in (
            cismo.enrich(ap1_promoters, genes(100, 160), library=noise).enrichment,
            cismo.enrich(exported, library=converted).enrichment,
        ):
            assert set(table.tested_on) == {"discovery"}
            assert table.q_value.min() > 0.05

    def test_enrich_tests_on_the_other_genes(self, ap1_promoters, signal):
        best = cismo.enrich(ap1_promoters, genes(15, 60), library=signal).enrichment.iloc[0]
        assert (best.tested_on, best.n_tested, best.n_genes) == ("other genes", 30, 30)
        assert best.q_value < 1e-10
        assert set(cismo.enrich(ap1_promoters, genes(30, 60), library=signal).enrichment.tested_on) == {"set"}
        assert cismo.enrich(ap1_promoters, genes(0, 10), library=signal).enrichment.p_value.isna().all()

    def test_modules_finds_them_afresh_in_each_fold(self, ap1_promoters, noise, signal):
        nothing = cismo.modules(ap1_promoters, genes(100, 160), library=noise, **QUICK_MODULES)
        assert nothing.p_value > 0.05 and nothing.heldout_auc < 0.6
        something = cismo.modules(ap1_promoters, genes(0, 30), library=signal, **QUICK_MODULES)
        assert something.heldout_auc > 0.95 and something.run["motifs_found_in_folds"]

    def test_modules_counts_only_the_unseen_of_a_wider_set(self, ap1_promoters, noise):
        scores = cismo.modules(ap1_promoters, genes(140, 200), library=noise, **QUICK_MODULES).scores
        assert scores.region[scores.heldout_score.isna()].tolist() == genes(140, 160)

    @pytest.mark.parametrize("kind", ["jaspar", "homer", "transfac"])
    def test_a_file_that_lost_the_record_gives_no_figures(self, ap1_promoters, noise, tmp_path, kind):
        library = cismo.convert(noise, tmp_path / "library", to=kind)
        known = cismo.enrich(ap1_promoters, genes(100, 160), library=library)
        assert known.enrichment.q_value.isna().all() and known.verdict.startswith("Not tested")
        model = cismo.modules(ap1_promoters, genes(100, 160), library=library, **QUICK_MODULES)
        saved = json.loads((model.save(tmp_path / "model") / "model.json").read_text())
        assert saved["heldout_auc"] is saved["p_value"] is None
        assert "cannot be validated" in model.verdict

    def test_no_permutation_test(self, ap1_promoters, noise, caplog):
        quick = {"generations": 2, "restarts": 1, "folds": 0}
        result = cismo.modules(ap1_promoters, genes(100, 160), library=noise, permutations=2, **quick)
        assert result.figures.permutation_p_value is None
        assert "No labels are shuffled" in caplog.text

    def test_a_damaged_record_is_an_error(self, ap1_promoters, noise, write):
        lines = noise.read_text().splitlines(keepends=True)
        del lines[next(n for n, line in enumerate(lines) if line.startswith("# cismo-dna"))]
        with pytest.raises(cismo.CismoError, match="damaged"):
            cismo.enrich(ap1_promoters, genes(100, 160), library=write("cut.meme", "".join(lines)))


def test_a_p_value_that_numpy_computed_is_recorded():
    discovery = Discovery("input", 12, SearchOptions(False, "auto", (6,), (1,), 0, "both", 0), np.arange(3))
    lines = meme.write_origins([replace(matrix_for("m", AP1), origin=Origin(discovery, 1, np.float64(0.25)))])
    assert meme.read_origins(lines, 2, Path("motifs.meme"))["m"].p_value == 0.25
