"""Start workers for a scheduler: one per visible GPU, or else one per core. Each is restarted if it dies.

python -m cismo.cluster.worker tls://scheduler:8786
"""

import argparse
import asyncio
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import distributed
from dask.system import CPU_COUNT

from cismo.cluster.remote import GPU
from cismo.cluster.servers import QuietWorker, security_from
from cismo.engine.device import find_gpu


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them, which is how a queue hands them out."""
    if (gpu := find_gpu()) is None:
        return []
    count, listed = gpu.xp.cuda.runtime.getDeviceCount(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in listed.split(",")][:count] if listed else list(map(str, range(count)))


def plan_workers(name: str | None, count: int, gpus: list[str]) -> list[dict[str, Any]]:
    """Workers beyond the GPUs see none. They are named as dask-jobqueue expects."""
    return [
        {
            "name": f"{name}-{number}" if name and count > 1 else name,
            "env": {"CUDA_VISIBLE_DEVICES": gpus[number] if number < len(gpus) else ""},
            "resources": {GPU: 1} if number < len(gpus) else {},
        }
        for number in range(count)
    ]


async def serve(given: argparse.Namespace) -> None:
    gpus = [] if given.gpus == 0 else visible_gpus()
    if len(gpus) < (given.gpus or 0):
        sys.exit(
            f"This job should have {given.gpus} GPUs and sees {len(gpus)}; is cismo's cuda12 or cuda13 extra installed?"
        )
    shared = {
        name: vars(given)[name] for name in ("host", "interface", "memory_limit", "death_timeout", "local_directory")
    }
    shared["security"] = security_from(given.keys) if given.keys else None
    if given.lifetime:
        shared |= {"lifetime": given.lifetime, "lifetime_stagger": given.lifetime / 20}
    plan = plan_workers(given.name, given.workers or len(gpus) or CPU_COUNT, gpus)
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
    parser.add_argument(
        "--keys", type=Path, help="a folder with certificate.pem and key.pem, in place of dask's settings"
    )
    parser.add_argument("--lifetime", type=float, help="seconds after which a worker retires")
    parser.add_argument("--death-timeout", type=float, default=60)
    parser.add_argument("--memory-limit", default=0)
    parser.add_argument("--end-with-stdin", action="store_true")
    for option in ("--name", "--host", "--interface", "--local-directory", "--nthreads", "--protocol"):
        parser.add_argument(option)  # dask-jobqueue passes the last two
    given = parser.parse_args()
    if given.end_with_stdin:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    asyncio.run(serve(given))


if __name__ == "__main__":
    main()
