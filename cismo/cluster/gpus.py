"""Which of this machine's GPUs can be used.

A short-lived process finds out. The probe leaves a CUDA context behind, which takes memory, and which would lock the
workers out of a GPU that admits one process at a time.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cismo.engine.device import count_gpus, has_cupy, probed_gpus


class Survey(NamedTuple):
    usable: list[str]  # as CUDA_VISIBLE_DEVICES names them, which is how a queue hands them out
    reason: str | None  # why the others are not; None if there are no others, or without CuPy


def survey_gpus() -> Survey:
    if not has_cupy():
        return Survey([], None)
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if "MIG-" not in listed:
        return _survey_in_child({})
    # CUDA shows a process only one MIG slice, however many are listed.
    with ThreadPoolExecutor() as pool:
        surveys = list(pool.map(_survey_in_child, ({"CUDA_VISIBLE_DEVICES": name} for name in listed.split(","))))
    reasons = dict.fromkeys(survey.reason for survey in surveys if survey.reason)
    return Survey([name for survey in surveys for name in survey.usable], "; ".join(reasons) or None)


def _survey_in_child(settings: dict[str, str]) -> Survey:
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
    if child.returncode:
        return Survey([], f"testing it crashed with status {child.returncode}. {child.stderr[-300:]}".strip(". \n"))
    return Survey(*json.loads(child.stdout.splitlines()[-1]))


def _survey_here() -> Survey:
    if isinstance(count := count_gpus(), str):
        return Survey([], count)
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    usable, reasons = [], []
    for number, found in enumerate(probed_gpus()):
        name = listed.split(",")[number].strip() if listed else str(number)
        if isinstance(found, str):
            reasons.append(f"{found} (GPU {name})")
        else:
            usable.append(name)
    return Survey(usable, "; ".join(reasons) or None)


if __name__ == "__main__":
    print(json.dumps(_survey_here()))
