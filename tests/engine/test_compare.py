import random
from dataclasses import replace

import numpy as np
import pytest

from cismo.engine.compare import RELATIVES, TWINS, align, twins, with_families
from cismo.io.motifs import WRITERS, library_files, read_matrices
from tests.support.data import random_matrix


def test_twins_are_those_that_align():
    matrices = read_matrices(*library_files("jaspar:fungi"))
    np.testing.assert_array_equal(twins(matrices), align(matrices, matrices).similarity >= TWINS)


def test_similarity_equals_naive():
    matrices = [random_matrix(random.Random(width), "m", width) for width in (1, 5, 6, 13, 9)]
    for a, row in zip(matrices, align(matrices, matrices).similarity, strict=True):
        x, ys = a.frequencies - 0.25, [b.frequencies - 0.25 for b in matrices]
        overlaps = [
            max(sum(np.correlate(x[:, k], z[:, k], "full") for k in range(4)).max() for z in (y, y[::-1, ::-1]))
            for y in ys
        ]
        assert row == pytest.approx(
            [o / np.linalg.norm(x) / np.linalg.norm(y) for o, y in zip(overlaps, ys, strict=True)], abs=0.02
        )


@pytest.fixture(scope="module")
def vertebrates():
    return read_matrices(*library_files("jaspar:vertebrates"))


def unclassified(matrices, *names):
    return [replace(matrix, id=f"x{k}", family="") for k, matrix in enumerate(matrices) if matrix.name in names]


def test_a_bundled_family_is_named_for_most_of_its_members(vertebrates):
    family = {matrix.name: matrix.family for matrix in vertebrates}
    assert family["ZNF831"] == family["RELA"] == "NF-kappaB-related"
    assert family["IKZF2"] == family["ETV1"] == "Ets-related"
    assert all(matrix.family for path in library_files("jaspar") for matrix in read_matrices(path))


def test_jaspars_matrices_keep_their_families_in_a_users_file(vertebrates, tmp_path):
    (path := tmp_path / "mine.meme").write_text(WRITERS["meme"](vertebrates[:20]))
    assert [matrix.family for matrix in read_matrices(path)] == [matrix.family for matrix in vertebrates[:20]]


def test_another_library_gets_its_members_names(vertebrates):
    library = with_families(unclassified(vertebrates, "MEF2A", "MEF2B", "MEF2C", "SRF", "HNF4G", "NFYA", "NFYC"))
    assert {matrix.family for matrix in library} == {"MEF2", "SRF", "HNF4G", "NFYA/NFYC"}


def test_a_matrix_joins_the_family_of_its_twin(vertebrates):
    mine = replace(*unclassified(vertebrates, "RELA"), name="p65")
    assert with_families([mine, *vertebrates])[0].family == "NF-kappaB-related"


def test_families_are_those_of_average_linkage():
    from scipy.cluster.hierarchy import fcluster, linkage

    matrices = read_matrices(*library_files("jaspar:fungi"))
    library = with_families([replace(matrix, name="", family="") for matrix in matrices])
    distances = 1 - align(matrices, matrices).similarity[np.triu_indices(len(matrices), 1)]
    theirs, ours = fcluster(linkage(distances, "average"), 1 - RELATIVES, "distance"), [m.family for m in library]
    assert len(set(zip(theirs, ours, strict=True))) == len(set(theirs)) == len(set(ours))
