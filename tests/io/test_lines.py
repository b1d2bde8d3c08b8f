import csv
import io

import numpy as np
import pytest

from cismo.io import lines
from cismo.io.lines import Chosen, Words, values_of, write_lines


def written(columns, quoted=False):
    write_lines(file := io.BytesIO(), columns, quoted)
    return file.getvalue().decode()


@pytest.mark.parametrize(("dtype", "decimals"), [(np.float64, 6), (np.float32, 4), (np.int64, 0)])
def test_numbers_are_written_as_numpy_would(dtype, decimals):
    rng = np.random.default_rng(0)
    spread = rng.uniform(-1, 1, 3000) * 10.0 ** rng.integers(-7, 9 if decimals else 15, 3000)
    edges = [0, 1, 9, 10, 99, 100, 999, 1000, 1001, 10**6, 0.5, 0.001, 0.0001, 1e-6, 0.9999996, 999.9999999, 1.002003]
    numbers = np.concatenate([spread, spread[:200].round(2) + 0.0, edges]).astype(dtype)
    expected = [np.format_float_positional(value, trim="-") for value in numbers.astype(float).round(decimals)]
    assert written([numbers]).splitlines() == expected
    assert values_of(numbers).tolist() == list(map(float, expected))


def test_numbers_too_large_or_missing_are_written_too():
    assert written([np.array([np.nan, -np.inf, 1e20, 0.25])]).split() == ["nan", "-inf", "1" + "0" * 20, "0.25"]


@pytest.mark.parametrize("quoted", [False, True])
@pytest.mark.parametrize("bytes_at_once", [1, 2000])
def test_words_of_any_length_are_read_back(monkeypatch, quoted, bytes_at_once):
    monkeypatch.setattr(lines, "BYTES_AT_ONCE", bytes_at_once)
    words = ["", "a", "é" * 32, "b" * 63, "c" * 65, "d" * 200, *['say "x"\ty'] * quoted]
    chosen = Chosen(Words(words), np.random.default_rng(0).integers(0, len(words), 50))
    columns = [chosen, np.arange(50), np.array([b"ACG", b"TTT"] * 25), chosen]
    rows = list(csv.reader(io.StringIO(written(columns, quoted)), delimiter="\t"))
    assert rows == [list(map(str, row)) for row in zip(*map(values_of, columns), strict=True)]


def test_no_lines_are_no_text():
    assert written([np.empty(0), np.empty(0, "S3"), Chosen(Words([]), np.empty(0, int))]) == ""
