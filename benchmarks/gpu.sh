#!/usr/bin/env bash
# Everything that needs a real GPU: tests, benchmarks, sanitizer. It needs ".[test,cuda13]" or cuda12, and
# the CUDA toolkit's compute-sanitizer on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c "from cismo.engine.device import get_device; get_device('gpu')"
pytest -q -k "gpu or device"
python -m benchmarks --device gpu # its last part runs a sweep through a dask worker that holds the GPU
# Without CuPy's memory pool, which would hide an overrun from one array into the next.
unpooled="import cupy, pytest, sys; cupy.cuda.set_allocator(None); sys.exit(pytest.main(sys.argv[1:]))"
for tool in memcheck racecheck; do
    compute-sanitizer --tool "$tool" --error-exitcode 1 python -c "$unpooled" -q -k "gpu or test_devices" \
        tests/test_oligomers.py tests/test_scan.py tests/test_module_score.py tests/test_devices.py
done
