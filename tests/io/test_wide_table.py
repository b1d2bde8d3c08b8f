import pickle

import numpy as np

from cismo.io import wide_table
from cismo.io.wide_table import WideTable


def test_it_is_saved_and_loaded_a_few_rows_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(wide_table, "CELLS_AT_ONCE", 10)
    labels = {"motif": ["=A1", 'a "b"', "two\nlines", "c\td", "1"], "name": ["", "é", "x", "y", "NaN"]}
    numbers = {name: np.arange(5, dtype=np.float32) / 8 + first for first, name in enumerate(["-up", "b", "c"])}
    numbers["b"][3] = np.nan
    table = WideTable(labels, numbers)
    table.save(tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text().startswith("motif\tname\t'-up\tb\tc\n'=A1\t\t0\t1\t2\n")
    for copy in (WideTable.load(tmp_path / "t.tsv", 2), pickle.loads(pickle.dumps(table))):
        assert list(copy) == list(table)
        np.testing.assert_equal(dict(copy), labels | numbers)
