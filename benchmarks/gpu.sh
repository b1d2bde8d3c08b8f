#!/usr/bin/env bash
# Everything that needs a real GPU, in the order that finds faults soonest. Install ".[test,cuda13]" or cuda12 first.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c "from cismo.engine.device import get_device; get_device('gpu')"
pytest -q -k "gpu or device"
for tool in memcheck racecheck; do
    compute-sanitizer --tool "$tool" --error-exitcode 1 \
        pytest -q -k gpu tests/test_oligomers.py tests/test_scan.py tests/test_module_score.py
done
python -m benchmarks --device gpu # its last part runs a sweep through a dask worker that holds the GPU
