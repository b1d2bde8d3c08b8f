import runpy
import tomllib

import pytest

from tests.support.paths import ROOT


@pytest.mark.parametrize("plan", sorted(ROOT.glob("scripts/ablations/*.toml")), ids=lambda path: path.stem)
def test_every_edit_still_applies(plan):
    edited_files = runpy.run_path(str(ROOT / "scripts/ablate.py"))["edited_files"]
    for name, rule in tomllib.loads(plan.read_text())["rules"].items():
        assert edited_files(rule["edits"]), f"{name} edits nothing"
