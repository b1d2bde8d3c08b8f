"""The one owner of what a process keeps open or in memory from one task, or one call, to the next.

Keys describe content, so nothing here can go stale, and dropping it costs only time.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

Value = TypeVar("Value")
MB = 1 << 20


class RecentValues:
    """The most recently used values of one kind, and each thread's last, so that threads do not evict one another's.

    One thread builds at a time, which bounds the memory for building, unless the values are `small`.
    """

    def __init__(self, room: int, size: Callable[[Any], int] = lambda value: 1, small: bool = False) -> None:
        self._room, self._size = room, size
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._thread = threading.local()
        self._changing = threading.Lock()
        self._building = nullcontext() if small else threading.RLock()

    def get(self, key: Hashable, build: Callable[[], Value]) -> Value:
        if key in (last := getattr(self._thread, "last", {})):
            return last[key]
        with self._building:
            value = self._values.get(key)
            if value is None:
                value = build()
            self._keep(key, value)
        self._thread.last = {key: value}
        return value

    def _keep(self, key: Hashable, value: object) -> None:
        with self._changing:
            is_new = key not in self._values
            self._values[key] = value
            self._values.move_to_end(key)
            while is_new and len(self._values) > 1 and sum(map(self._size, self._values.values())) > self._room:
                self._values.popitem(last=False)

    def clear(self) -> None:
        with self._changing:
            self._values.clear()
            self._thread = threading.local()


class OnDevices:
    """Values that hold arrays on a device, whose name comes first in each key. Each device has a room of its own."""

    def __init__(self, room: int, size: Callable[[Any], int] = lambda value: 1, small: bool = False) -> None:
        self._new_room = partial(RecentValues, room, size, small)
        self.by_device: dict[str, RecentValues] = {}

    def get(self, key: tuple[Any, ...], build: Callable[[], Value]) -> Value:
        return self.by_device.setdefault(key[0], self._new_room()).get(key, build)

    def clear(self) -> None:
        self.by_device.clear()


def _n_bytes(array: Any) -> int:
    return array.nbytes


class Resident:
    def __init__(self) -> None:
        self.sources = RecentValues(8)  # stores, and any source with further names
        self.fasta_files = RecentValues(1 << 26, lambda source: int(source.regions.length.sum()))  # room in bases
        self.lookups = RecentValues(4)  # from names to regions
        self.libraries = RecentValues(16)  # the matrices of a motif file
        self.names = RecentValues(2)  # libraries made ready to name new motifs
        self.tracks = RecentValues(96, small=True)  # of a store's parts
        self.conservation = RecentValues(128 * MB, _n_bytes)  # of a store's parts
        self.once_each = RecentValues(1, small=True)  # a set's sequences, with shared DNA counted once
        self.peaks = RecentValues(1)  # a set's sequences, ready for tests of their centres
        self.twins = RecentValues(2)  # of a library of module searches
        self.universes = RecentValues(4)  # their regions, each gene once, beside the table whose id is in the key
        self.affinities = RecentValues(256 * MB, _n_bytes, small=True)  # of a store's parts
        self.references = RecentValues(256 * MB, _n_bytes)  # with what their affinities are like
        self.adjusted_tables = RecentValues(1)  # of the features of some cells
        self.site_shares = RecentValues(8)  # of those references
        self.relatives = RecentValues(2)  # which matrices of a library are alike

        self.neighbourhoods = OnDevices(512 * MB, _n_bytes)
        self.pools = OnDevices(2)  # of the motif search
        self.scanners = OnDevices(2)
        self.spacing_tests = OnDevices(1)
        self.weighted_dna = OnDevices(1 << 27, lambda loaded: len(loaded[0].codes), small=True)  # room in bases
        self.tables_on_devices = OnDevices(1)  # those adjusted ones
        self.odds_summers = OnDevices(2)
        self.site_indexes = OnDevices(1)  # that the module searches of several sets share
        self.search_spaces = OnDevices(2)

    def clear(self) -> None:
        for values in vars(self).values():
            values.clear()

    def clear_device(self, name: str) -> None:
        for values in vars(self).values():
            if isinstance(values, OnDevices):
                values.by_device.pop(name, None)


resident = Resident()
