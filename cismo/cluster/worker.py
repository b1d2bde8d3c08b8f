"""Start workers for a scheduler: one per core, of which one has each GPU. Each is restarted if it dies.

python -m cismo.cluster.worker tls://scheduler:8786
"""

import argparse
import asyncio
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import distributed

from cismo.cluster.gpus import survey_gpus
from cismo.cluster.servers import CPU, GPU, QuietWorker, security_from
from cismo.engine.device import do_without_gpu
from cismo.errors import CismoError
from cismo.io.thread_pools import count_cores

log = logging.getLogger(__name__)


def choose_gpus(n_required: int | None) -> list[str]:
    if n_required == 0:
        return []
    usable, reason = survey_gpus()
    if not usable:
        do_without_gpu("gpu" if n_required else "auto", reason)
    elif len(usable) < (n_required or 0):
        cause = reason or "it sees no others"
        raise CismoError(f"This job should have {n_required} GPUs and can use {len(usable)}: {cause}.")
    elif reason:
        log.warning("Not every GPU can be used: %s.", reason)
    return usable


def plan_workers(name: str | None, count: int, gpus: list[str]) -> list[dict[str, Any]]:
    """Workers beyond the GPUs see none. They are named as dask-jobqueue expects.

    The other cores get processes, not threads of a GPU's worker: preparing and saving hold the GIL.
    """
    return [
        {
            "name": f"{name}-{number}" if name and count > 1 else name,
            "env": {"CUDA_VISIBLE_DEVICES": gpus[number] if number < len(gpus) else ""},
            "resources": {GPU if number < len(gpus) else CPU: 1},
        }
        for number in range(count)
    ]


async def serve(given: argparse.Namespace, gpus: list[str]) -> None:
    shared = {
        name: vars(given)[name] for name in ("host", "interface", "memory_limit", "death_timeout", "local_directory")
    }
    shared["security"] = security_from(given.keys) if given.keys else None
    if given.lifetime:
        shared |= {"lifetime": given.lifetime, "lifetime_stagger": given.lifetime / 20}
    plan = plan_workers(given.name, given.workers or max(count_cores(), len(gpus)), gpus)
    nannies = [
        distributed.Nanny(given.scheduler, nthreads=1, worker_class=QuietWorker, **shared, **own) for own in plan
    ]
    await asyncio.gather(*nannies)
    await asyncio.gather(*(nanny.finished() for nanny in nannies))


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--gpus", type=int, help="fail with fewer; 0 uses none")
    parser.add_argument("--tested-gpus", nargs="*", help="use these without testing them")
    parser.add_argument(
        "--keys", type=Path, help="a folder with certificate.pem and key.pem, in place of dask's settings"
    )
    parser.add_argument("--failure-file", type=Path, help="where to say why the GPUs cannot be used")
    parser.add_argument("--lifetime", type=float, help="seconds after which a worker retires")
    parser.add_argument("--death-timeout", type=float, default=60)
    parser.add_argument("--memory-limit", default=0)
    parser.add_argument("--end-with-stdin", action="store_true")
    for option in ("--name", "--host", "--interface", "--local-directory", "--nthreads", "--protocol"):
        parser.add_argument(option)  # dask-jobqueue passes the last two
    given = parser.parse_args()
    if given.end_with_stdin:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        gpus = choose_gpus(given.gpus) if given.tested_gpus is None else given.tested_gpus
    except CismoError as error:
        if given.failure_file:
            given.failure_file.write_text(str(error))
        sys.exit(f"Error: {error}")
    asyncio.run(serve(given, gpus))


if __name__ == "__main__":
    main()
