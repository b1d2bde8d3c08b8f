import numpy as np

from cismo.engine.modules import encoding as enc
from cismo.engine.modules.hashing import below, distinct


def test_random_numbers_are_splitmix64():
    from_zero, from_other = np.array([[0], [1234567]], np.uint64)
    assert below(from_zero, 1 << 31) == 0xE220A8397B1DCDAF >> 33
    assert [below(from_other, 1 << 31) for _ in range(2)] == [6457827717110365317 >> 33, 3203168211198807973 >> 33]


def test_equal_terms_in_equal_windows_share_a_row(device):
    rng, modules = np.random.default_rng(0), enc.empty_population(300, 1, 3)[:, 0]
    modules[:, 0, enc.WINDOW], modules[:, 0, enc.NEGATED] = rng.integers(50, 53, 300), rng.integers(0, 2, 300)
    modules[:, 1:, enc.FIRST] = rng.integers(-1, 90, (300, 3))
    row_of, things, (n,) = map(device.get, distinct(device, device.put(modules), by_term=True))
    terms = np.where(enc.has_term(modules), modules[:, 1:, enc.FIRST] * 100 + modules[:, :1, enc.WINDOW], -1).ravel()
    assert sorted(terms[things[:n]]) == sorted({*terms} - {-1})
    term_of = {-1: -1} | dict(zip(row_of.flat[things[:n]], terms[things[:n]], strict=True))
    assert [term_of[row] for row in row_of.flat] == terms.tolist()
