import tempfile
from pathlib import Path

import pytest

from cismo import CismoError
from cismo.io.table_file import TableFile


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("wb", buffering=0))  # noqa: SIM115
    with pytest.raises(CismoError, match="set TMPDIR"):
        TableFile(b"variant\n")
