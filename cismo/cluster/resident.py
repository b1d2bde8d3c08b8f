"""What a process keeps, on its device, from one task to the next."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Resident(Generic[Value]):
    """The most recently used values, and each thread's last, so that many threads do not evict one another's.

    One thread builds at a time, which bounds the memory for building.
    """

    def __init__(self, room: int, size: Callable[[Value], int] = lambda value: 1) -> None:
        self._room, self._size = room, size
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock, self._thread = threading.Lock(), threading.local()

    def get(self, key: Hashable, build: Callable[[], Value]) -> Value:
        if key in (last := getattr(self._thread, "last", {})):
            return last[key]
        with self._lock:
            if key not in self._values:
                self._values[key] = build()
            self._values.move_to_end(key)
            while len(self._values) > 1 and sum(map(self._size, self._values.values())) > self._room:
                self._values.popitem(last=False)
            self._thread.last = {key: self._values[key]}
            return self._values[key]
