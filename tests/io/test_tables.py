import re

from cismo.io.genes import read_gmt
from cismo.io.tables import read_rows


def test_lists_and_tables(public_files):
    for path, facts in public_files("genelist", "expression"):
        size = len(read_gmt(path) if path.suffix == ".gmt" else read_rows(path))
        assert re.match(rf"{size} (lines|sets)", facts), path
