"""A pytest plugin. It notes what each test launches, or else readies CuPy for a sanitizer."""

import json
import os
from pathlib import Path

import pytest

from cismo.engine.device import Gpu, cuda_source

LAUNCHES = "CISMO_TEST_LAUNCHES"  # a file that gets a line for each test


@pytest.fixture(autouse=True)
def _watch_launches(request, monkeypatch):
    if LAUNCHES not in os.environ:
        import cupy

        if cupy.cuda.get_allocator() == cupy.get_default_memory_pool().malloc:
            cupy.cuda.set_allocator(None)  # the pool would hide an overrun from one array into the next
        yield
        return
    kernels, size, launch = {}, 0, Gpu.launch

    def noted(gpu, file, name, grid, *arguments, **options):
        nonlocal size
        kernels[name] = "__shared__" in cuda_source(file)
        size += 1000 + sum(getattr(argument, "size", 0) for argument in arguments)
        launch(gpu, file, name, grid, *arguments, **options)

    monkeypatch.setattr(Gpu, "launch", noted)
    yield
    with Path(os.environ[LAUNCHES]).open("a") as file:
        print(json.dumps([request.node.nodeid, size, kernels]), file=file)


def smallest_tests(launches, only_shared):
    """Tests that between them launch every kernel, or each whose file has shared memory; and how many kernels."""
    tests, wanted = [], set()
    for test, size, kernels in map(json.loads, launches.read_text().splitlines()):
        tests.append((size, test, kernels.keys()))
        wanted |= {name for name, has_shared in kernels.items() if has_shared or not only_shared}
    chosen = {min((size, test) for size, test, kernels in tests if name in kernels)[1] for name in wanted}
    return sorted(chosen), len(wanted)
