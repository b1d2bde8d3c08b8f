import ast
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

import cismo
from cismo.engine import jit

PACKAGE = Path(cismo.__file__).parent
KERNEL = """
from cismo.engine.jit import kernel
from cismo.engine.middle import (
    TWICE,
)

@kernel
def answer():
    return TWICE
"""
REPORT = "from cismo.engine.top import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def engine(tmp_path):
    """A small copy of the package, with a kernel whose constant comes from two imports away."""
    engine = tmp_path / "cismo/engine"
    engine.mkdir(parents=True)
    for name in ("__init__.py", "__init__.pyi", "errors.py", "engine/__init__.py", "engine/jit.py"):
        shutil.copy(PACKAGE / name, engine.parent / name)
    (engine / "top.py").write_text(KERNEL)
    (engine / "middle.py").write_text("from . import bottom\nTWICE = 2 * bottom.VALUE\n")
    (engine / "bottom.py").write_text("VALUE = 1\n")
    return engine


def run(engine, first="pass"):
    """The kernel's answer in a new process, and whether it came from the cache."""
    folder = engine.parents[1]
    env = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    output = subprocess.check_output([sys.executable, "-B", "-c", f"{first}; {REPORT}"], cwd=folder, env=env)
    answer, hits = map(int, output.split())
    return answer, bool(hits)


def test_only_an_edit_to_what_a_kernel_imports_compiles_it_again(engine):
    assert run(engine) == (2, False)
    (engine / "unrelated.py").write_text("VALUE = 5\n")
    assert run(engine) == (2, True)
    (engine / "bottom.py").write_text("VALUE = 3\n")
    assert run(engine) == (6, False)


def test_an_edit_is_noticed_where_the_cache_folder_cannot_be_made(engine):
    (engine.parents[1] / "cache").write_text("a file in its way")
    assert [run(engine), run(engine)] == [(2, False), (2, True)]
    (engine / "bottom.py").write_text("VALUE = 3\n")
    assert run(engine) == (6, False)


def test_damaged_machine_code_is_compiled_again(engine):
    run(engine)
    (file,) = engine.parents[1].rglob("*.nbc")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert [run(engine), run(engine)] == [(2, False), (2, True)]


def test_an_edit_under_a_running_program_leaves_no_stale_code(engine):
    edit = """
import pathlib, time, cismo.engine.jit, cismo.engine.bottom as bottom
file, imported = pathlib.Path(bottom.__file__), time.time()
while file.stat().st_ctime <= imported:  # files are stamped by a coarser clock
    assert time.time() < imported + 60
    file.write_text("VALUE = 3")
pass"""
    assert run(engine, edit) == (2, False)
    assert run(engine) == (6, False)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (cismo, "__version__", "99"),
        (numba, "__version__", "99"),
        (sys, "version", "99"),
        (numba.config, "BOUNDSCHECK", 99),
        (jit, "get_host_cpu_features", lambda: "+other"),
    ],
)
def test_the_key_covers_versions_settings_and_the_cpu(monkeypatch, owner, name, value):
    before = jit._toolchain.__wrapped__()
    monkeypatch.setattr(owner, name, value)
    assert jit._toolchain.__wrapped__() != before


def test_imports_are_found_as_pythons_parser_finds_them():
    modules = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    for module, path in modules.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        assert {modules[name] for name in imported & set(modules)} <= set(jit.source_files(module))
    needed = {path.name for path in jit.source_files("cismo.engine.modules.logic")}
    assert {"encoding.py", "matrix.py"} <= needed
    assert "table.py" not in needed


def test_code_unused_for_a_month_is_removed_and_nothing_else(engine):
    root, long_ago = engine.parents[1] / "cache/cismo", time.time() - 31 * 24 * 3600
    run(engine)
    (used,) = root.glob("*")
    unused, foreign = root / ("0" * 16), root / "notes"
    for folder in (used, unused, foreign):
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder, (long_ago, long_ago))
    assert run(engine) == (2, True)
    (engine / "bottom.py").write_text("VALUE = 3\n")
    run(engine)
    assert [folder.exists() for folder in (used, unused, foreign)] == [True, False, True]


def test_a_helper_may_not_allocate():
    with pytest.raises(numba.NumbaError, match="NRT"):
        jit.helper(lambda: np.zeros(3).sum())()


def test_what_a_kernel_has_used_still_serves_python_and_the_users_own_numba_code():
    @jit.helper
    def clipped(value):
        return min(value, np.int16(7))

    @jit.kernel
    def filled(value):
        return np.full(3, clipped(value), np.int16)

    @jit.kernel
    def total(value):
        return filled(value).sum()

    assert total(np.int16(9)) == 21
    assert (clipped(np.int16(9)), filled(np.int16(2)).tolist()) == (7, [2, 2, 2])
    users = numba.njit(lambda value: np.full(2, min(value, np.int16(7)), np.int16).sum() + total(value))
    assert users(np.int16(9)) == 35


def test_a_cached_kernel_can_be_part_of_another_and_loads_without_the_compiler(engine):
    (engine / "top.py").write_text(
        f"import numpy as np{KERNEL.replace('return TWICE', 'return np.full(1, TWICE).max()')}"
    )
    run(engine)
    use = "from cismo.engine.top import answer, kernel; answer(); import sys"
    assert run(engine, f"{use}; assert 'numba.np.arraymath' not in sys.modules") == (2, True)
    assert run(engine, f"{use}; assert kernel(lambda: answer() + 1)() == 3") == (2, True)


def test_numbas_private_api_is_used_in_one_file():
    """`cgutils` and `event` belong to numba's documented ways of writing intrinsics and of watching it compile."""
    private = re.compile(r"numba\.(core(?! import (cgutils|event)$)|config|_)|\b_nrt\b|\._cache\b.*Cache", re.MULTILINE)
    assert [path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text())] == ["jit.py"]
