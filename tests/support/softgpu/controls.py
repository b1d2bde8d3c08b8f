"""What a test can set and observe. It all goes through the environment, so that it reaches other processes."""

import os
import sys
from collections import Counter
from pathlib import Path

JOURNAL = "SOFTGPU_JOURNAL"  # a file that gets a line for each event
FAILURE = "SOFTGPU_FAILURE"  # CALL=STATUS, or CALL@DEVICE=STATUS
DEVICES = "SOFTGPU_DEVICES"  # how many, unless CUDA_VISIBLE_DEVICES lists them
ARCHITECTURE = "SOFTGPU_ARCHITECTURE"  # what NVRTC compiles for, as in "90"
LARGEST_ALLOCATION = "SOFTGPU_LARGEST_ALLOCATION"  # bytes
CARD = "SOFTGPU_CARD"  # a folder in which the processes that share a card note the bytes that they hold
MEMORY = "SOFTGPU_MEMORY"  # bytes, of that card


def record(event, detail=""):
    if JOURNAL in os.environ:
        with Path(os.environ[JOURNAL]).open("a") as journal:
            journal.write(f"{event}\t{detail}\n")


def read_journal(path):
    """The (event, detail) of each line."""
    return [tuple(line.split("\t", 1)) for line in path.read_text().splitlines()]


def memory_held():
    """By the id of each living process on the shared card, the most bytes that it has used, as a pool keeps them."""
    notes = (note for note in Path(os.environ[CARD]).iterdir() if Path("/proc", note.name).exists())
    return {int(note.name): note.stat().st_size for note in notes}


class Controls:
    """The `soft_gpu` fixture."""

    def __init__(self, monkeypatch, journal):
        self._monkeypatch = monkeypatch
        self._journal = journal
        self._counted_from = 0
        self._expected_faults = 0
        journal.touch()
        monkeypatch.setenv(JOURNAL, str(journal))

    def fail(self, call, status):
        """Make a call of driver.py raise CUDA's error of that number from now on.

        A busy GPU is `fail("malloc", 46)`, an old driver `fail("getDeviceCount", 35)`, a GPU that is too old
        `fail("moduleLoadData", 209)`, and a crashed kernel `fail("launchKernel", 700)`.
        "malloc@1" fails on device 1 alone.
        """
        self._monkeypatch.setenv(FAILURE, f"{call}={status}")
        sys.modules["cupy"].clear_memo()  # so that raw modules that an earlier test used are loaded again

    def set_devices(self, count):
        """Call it before cismo looks for a GPU. They share one memory, and none may read another's arrays."""
        self._monkeypatch.setenv(DEVICES, str(count))

    def devices_used(self):
        """After `set_devices`: how many launches each had, by its name."""
        return Counter(name for event, name in read_journal(self._journal)[self._counted_from :] if event == "device")

    def repair(self):
        self._monkeypatch.delenv(FAILURE)

    def set_architecture(self, number):
        """70 is a V100, which CUDA 13 cannot compile for."""
        self._monkeypatch.setenv(ARCHITECTURE, str(number))
        sys.modules["cupy"].clear_memo()

    def limit_allocations(self, n_bytes):
        """Any larger array runs out of memory."""
        self._monkeypatch.setenv(LARGEST_ALLOCATION, str(n_bytes))

    def share_card(self, folder, n_bytes):
        """The processes that start from now on have so much memory between them. See `memory_held`."""
        folder.mkdir(exist_ok=True)
        self._monkeypatch.setenv(CARD, str(folder))
        self._monkeypatch.setenv(MEMORY, str(n_bytes))

    def reset_counts(self):
        self._counted_from = len(read_journal(self._journal))

    def counts(self):
        """How many of each: "launch", "sort", "upload", "device copy", "blocking read" and "allocation"."""
        return Counter(event for event, _ in read_journal(self._journal)[self._counted_from :])

    def launches(self):
        """The names of the kernels launched, in order, CuPy's own included."""
        return [name for event, name in read_journal(self._journal)[self._counted_from :] if event == "launch"]

    def all_kernels(self):
        """The names of the kernels launched since the test began."""
        return {name for event, name in read_journal(self._journal) if event == "launch"}

    def take_faults(self):
        """The faults since the last call. One that the test leaves untaken fails it."""
        faults = [text for event, text in read_journal(self._journal) if event == "fault"][self._expected_faults :]
        self._expected_faults += len(faults)
        return faults
