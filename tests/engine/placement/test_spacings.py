import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom, false_discovery_control

import cismo
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences, reverse_complement
from cismo.engine.placement.pairs import SiteMap, orientation_shares
from cismo.engine.placement.spacings import p_values
from cismo.engine.scan import sites as sites_module
from cismo.engine.scan.sites import Core, find_sites
from cismo.engine.statistics import q_values
from cismo.io.motifs import library_files, meme, read_matrices
from cismo.results.spacing import significant_leaders
from tests.naive import placement as naive
from tests.support.data import awkward_sequences, dna, fasta, matrix_for
from tests.support.spacing import LIBRARY, PALINDROME, A, B, peaks, spaced


def significant(result):
    rows = result.spacing.query("q_value <= 0.05")
    return list(zip(rows["first"], rows["second"], rows["orientation"], rows["distance"], strict=True))


def listed(hits, cores, sequences):
    found = hits.sites(sequences)
    columns = hits.matrix.tolist(), found.sequence.tolist(), found.start.tolist(), found.reverse.tolist(), hits.level
    return [naive.Site(m, r, s, cores[m].width, back, level) for m, r, s, back, level in zip(*columns, strict=True)]


class TestAgainstNaive:
    @pytest.fixture
    def crowded(self):
        rng = random.Random(1)
        sequences = Sequences.of([*awkward_sequences(), *(dna(rng, 90, "AACGTT") for _ in range(6))])
        return [Core.of(matrix_for(word, word)) for word in ("AAC", "AT", "TTT", "ACGT", "CA")], sequences

    def test_overlapping_matches_count_once(self, crowded, monkeypatch):
        kept = listed(find_sites(Cpu(1), *crowded), *crowded)
        monkeypatch.setattr(sites_module, "best_of_overlapping", lambda *_: slice(None))
        matches = listed(find_sites(Cpu(1), *crowded), *crowded)
        assert kept == naive.unbeaten(matches)
        assert 100 < len(kept) < len(matches) - 50

    @pytest.mark.parametrize("max_gap", [0, 7, 100])
    def test_pairs(self, crowded, max_gap):
        cores, sequences = crowded
        hits = find_sites(Cpu(1), cores, sequences)
        sites, counted, regions = SiteMap(hits, cores, sequences), {}, {}
        for first in range(len(cores)):
            counts = sites.count_pairs(first, max_gap)
            counted |= {(first, first + row, *rest): counts[row, *rest] for row, *rest in np.argwhere(counts).tolist()}
            cells = np.flatnonzero(counts)[::-3]
            for cell, pairs in zip(cells, sites.list_pairs(first, counts, cells), strict=False):
                row, *rest = np.unravel_index(cell, counts.shape)
                assert (sites.matrix[pairs] == [first, first + row]).all()
                regions[first, first + row, *rest] = set(sites.hits.sites(sequences).sequence[pairs].ravel())
        expected = naive.regions_by_cell(listed(hits, cores, sequences), sites.is_palindrome.tolist(), max_gap)
        assert counted == {cell: len(own) for cell, own in expected.items()}
        assert regions and regions == {cell: expected[cell] for cell in regions}
        assert all(orientation_shares(sites.is_palindrome[a:])[b - a, o] > 0 for a, b, o, _ in counted)
        assert sites.is_palindrome.tolist() == [False, True, False, True, False]


def test_a_core_loses_vague_flanks_and_is_symmetric_about_a_palindromes_axis():
    plain, lopsided = Core.of(matrix_for("x", f"NNN{A}N")), Core.of(matrix_for("x", f"G{PALINDROME}N"))
    assert (plain.matrix.consensus, plain.is_palindrome, plain.centre_shift) == (A, False, -1)
    assert (lopsided.matrix.consensus, lopsided.is_palindrome) == (PALINDROME, True)


def test_p_and_q_values_by_hand():
    assert p_values(5, 20, 0.1) == pytest.approx(binom.sf(4, 20, 1 / 7))  # odds of 1:9 become 1.5:9
    best = np.array([1e-6, 2e-4, 2.1e-4, 0.009])
    assert q_values(best, 50) == pytest.approx(false_discovery_control([*best, *[1] * 46])[:4])
    assert q_values(best, 50, np.array([1, 0, 0, 1], bool)) == pytest.approx([5e-5, 0.01, 0.0105, 0.225])


@pytest.mark.parametrize(
    ("left", "right", "row"),
    [
        (A, B, ("a", "b", ">>", 15.5)),
        (A, reverse_complement(B), ("a", "b", "><", 15.5)),
        (reverse_complement(A), B, ("a", "b", "<>", 15.5)),
        (B, A, ("a", "b", "<<", 15.5)),
        (A, A, ("a", "a", ">>", 16)),
        (reverse_complement(B), B, ("b", "b", "<>", 15)),
        (PALINDROME, A, ("a", "p", "<*", 15.5)),
        (PALINDROME, PALINDROME, ("p", "p", "**", 15)),
    ],
)
def test_a_planted_spacing_and_no_other_is_found(left, right, row):
    result = cismo.spacing(peaks(spaced(left, 7, right)), library=LIBRARY)
    assert significant(result) == [row]
    assert result.spacing.loc[0, ["n_regions", "gap", "group"]].tolist() == [25, 7, 1]
    assert len(result.sites) == 50
    assert set(result.sites.region) == {f"peak{number}" for number in range(25)}


@pytest.mark.parametrize(("left", "row"), [(A, (">>", 10.5)), (reverse_complement(A), ("<>", 6.5))])
def test_distance_runs_between_whole_matrices_whose_flanks_may_overlap(left, row):
    library = [matrix_for("a", f"NNNN{A}", 97), LIBRARY[1]]
    assert significant(cismo.spacing(peaks(spaced(left, 0, B)), library=library)) == [("a", "b", *row)]


class TestNothingIsFound:
    def test_in_matrices_that_only_occur_together(self):
        together = peaks(lambda rng: A + dna(rng, rng.randrange(60)) + B, 300, 300)
        assert not significant(cismo.spacing(together, library=LIBRARY))

    def test_in_sites_that_crowd_at_summits(self):
        def crowded(rng):
            return A + dna(rng, round(abs(rng.gauss(0, 12)))) + B

        assert not significant(cismo.spacing(peaks(crowded, 800, 800, 300), library=LIBRARY))

    def test_in_overlapping_matches_of_one_site(self):
        site = "TATATATGCCGTAAC"
        library = [matrix_for(word, word, 97) for word in (site, site[:6], site[4:12], site[5:])]
        assert not significant(cismo.spacing(peaks(lambda rng: site, 60), library=library))

    @pytest.mark.parametrize("divergence", [0, 0.1, 0.3])
    @pytest.mark.parametrize(("left", "right"), [(A, B), (A, reverse_complement(A))])
    def test_in_copies_of_a_repeat(self, left, right, divergence):
        ancestor = dna(random.Random(5), 84)

        def copy(rng):
            worn = "".join(dna(rng, 1) if rng.random() < divergence else base for base in ancestor)
            return worn[:40] + left + worn[40:44] + right + worn[44:]

        assert not significant(cismo.spacing(peaks(copy, 30, length=200), library=LIBRARY))

    def test_in_short_scraps_of_a_repeat(self):
        scrap = f"GTTCAGTCCA{A}TG{B}CGTAATGCTA"  # too short for the masks to notice
        assert not significant(cismo.spacing(peaks(lambda rng: scrap, 12), library=LIBRARY))

    def test_in_copies_too_old_to_know_two_by_two(self):
        ancestor = dna(random.Random(5), 64)

        def copy(rng):  # two copies agree in 24 of these bases, and strangers in 16
            worn = "".join(dna(rng, 1) if rng.random() < 0.6 else base for base in ancestor)
            return worn[:30] + A + worn[30:34] + B + worn[34:]

        assert not significant(cismo.spacing(peaks(copy, 100, 200, 150), library=LIBRARY))

    def test_in_worn_simple_repeats(self):
        worn = peaks(lambda rng: "TATATATAT" + rng.choice("CG") + "TATATATA", 60)
        assert not significant(cismo.spacing(worn, library=[matrix_for("ta", "TATATATA", 97)]))

    def test_in_one_tandem_array(self):
        assert not significant(cismo.spacing(peaks(lambda rng: (A + "TT" + B) * 9, 1, length=200), library=LIBRARY))


def test_three_sites_that_keep_their_distances_are_no_repeat():
    three = peaks(lambda rng: A + dna(rng, 7) + B + dna(rng, 5) + PALINDROME, 200, 200)
    result = cismo.spacing(three, library=LIBRARY)
    assert {row[:2] for row in significant(result)} == {("a", "b"), ("a", "p"), ("b", "p")}
    assert result.headline()["significant"] == 1


def test_a_few_copies_of_a_repeat_do_not_hide_a_spacing():
    repeat = spaced(dna(random.Random(5), 20) + A, 0, "GATTCGA" + B + "CCGTATGACGTCTAAG")
    regions = peaks(spaced(A, 7, B), 40) | {f"copy{name}": text for name, text in peaks(repeat, 4, 4, seed=1).items()}
    assert significant(cismo.spacing(regions, library=LIBRARY)) == [("a", "b", ">>", 15.5)]


class TestEchoes:
    """Many of JASPAR's matrices match a part of a planted site, with the random bases beside it."""

    AP1, CEBP = "TGACTCAT", "ATTGCGCAAT"

    @pytest.fixture
    def library(self):
        matrices = read_matrices(*library_files("jaspar:vertebrates"))
        named = {"JUND", "CEBPB", "CEBPE", "DBP", "Nr2e1", "FOSL1::JUN", "BATF3"}
        return [matrix for number, matrix in enumerate(matrices) if matrix.name in named or number % 12 == 0]

    def found(self, regions, library):
        return significant_leaders(cismo.spacing(regions, library=library).tables["spacing"])

    @pytest.mark.parametrize("n_with", [80, 3000])
    def test_one_pair_is_one_finding_named_for_its_factors(self, library, n_with):
        (row,) = self.found(peaks(spaced(self.AP1, 11, self.CEBP), n_with, n_with, 70), library)
        assert {row["first_name"], row["second_name"]} < {"JUND", "BATF3", "CEBPB", "CEBPE"}

    def test_it_is_one_where_no_matrix_fits_a_site(self):
        loose = ["GCAATTAG", "GCAATCCT", "GATCATTGC", "AGGATTGCG"]  # each needs other bases beside the site
        library = [matrix_for(word, word, 97) for word in (self.AP1, *loose)]
        assert len(self.found(peaks(spaced(self.AP1, 11, self.CEBP), 2000, 2000, 70), library)) == 1

    def test_weak_pairs_survive_beside_a_strong_one(self, library):
        strong, weak = peaks(spaced(self.AP1, 11, self.CEBP), 1000, 1000, 70), peaks(spaced(A, 7, B), 15, 15, 40, 1)
        regions = {name: text + weak.get(name, "") for name, text in strong.items()}
        further = peaks(spaced(self.AP1, 20, self.CEBP), 20, 20, 70, 2)
        regions |= {f"further{name}": text for name, text in further.items()}
        assert sorted(row["distance"] for row in self.found(regions, [*LIBRARY, *library])) == [15.5, 20.5, 29.5]


def test_similar_matrices_form_a_group_and_primary_chooses_pairs():
    library = [*LIBRARY, matrix_for("a2", A[1:], 97)]
    regions = peaks(spaced(A, 7, B))
    regions |= {f"other{name}": text for name, text in peaks(spaced(PALINDROME, 3, PALINDROME), 15, seed=1).items()}
    result = cismo.spacing(regions, library=library)
    groups = result.spacing.query("q_value <= 0.05").groupby("group")["second"].apply(set).tolist()
    assert groups == [{"b", "a2"}, {"p"}]
    assert result.verdict.startswith("2 distinct spacings are significant")
    assert significant(cismo.spacing(regions, library=library, primary="A2")) == [("a2", "b", ">>", 15)]
    assert not significant(cismo.spacing(peaks(spaced(A, 11, B)), library=library, max_gap=10))
    with pytest.raises(cismo.CismoError, match="`primary` names SOX2, which the library lacks"):
        cismo.spacing(regions, library=library, primary="SOX2")


@pytest.mark.parametrize("whole", [f"{A}NN{B}", reverse_complement(f"{A[3:]}NN{B[:5]}")])
def test_the_parts_of_one_long_site_are_named_as_such(cli, write, whole):
    write("peaks.fa", fasta(peaks(spaced(A, 2, B))))
    write("library.meme", meme.write([*LIBRARY, matrix_for("long", whole, 97)]))
    cli("spacing", "peaks.fa", "--library", "library.meme", "-o", "out")
    loaded = cismo.load_result("out")
    assert loaded.spacing.loc[0, ["first", "second", "within"]].tolist() == ["a", "b", "long"]
    assert loaded.verdict.endswith("one longer site, that of long.")
    assert "Within a site of" in Path("out/report.html").read_text()


@pytest.mark.parametrize("word", [f"{A}NNNNNNT", f"{A[-3:]}NN{B[:3]}"])
def test_a_matrix_that_fits_only_one_site_or_their_joint_is_not_named(word):
    result = cismo.spacing(peaks(spaced(A, 2, B)), library=[*LIBRARY, matrix_for("other", word, 97)])
    assert significant(result) == [("a", "b", ">>", 10.5)]
    assert set(result.spacing["within"]) == {""}


def test_the_same_on_any_device_and_threads(device):
    rng = random.Random(0)
    library = [*LIBRARY, *(matrix_for(f"m{number}", dna(rng, 6)) for number in range(16))]
    regions = peaks(spaced(A, 7, B), 12, 20, 80)
    one = cismo.spacing(regions, library=library, device="cpu", threads=1)
    other = cismo.spacing(regions, library=library, device=device.name, threads=2)
    assert one.is_significant
    assert all(getattr(one, name).equals(getattr(other, name)) for name in ("spacing", "histograms", "sites"))
