"""What a device's queue may still touch, and the copies of host arrays that it works on.

A device that cannot reach host memory gets one *mirror* of each array, which all its instances
share. A launch first uploads the mirrors whose arrays have changed, and a wait brings back those
that kernels wrote. So a program gives the same values as where its arrays are used in place.
"""

from __future__ import annotations

import bisect
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from . import _core
from ._array import view
from ._core import Array
from ._errors import Status, TilesinkError

if TYPE_CHECKING:
    from ._instance import Instance

# A caller that never waits is made to, when so many arrays or bytes are alive for the queue alone.
_MOST_ARRAYS = 4096
_MOST_BYTES = 256 << 20


class Allocation:
    def __init__(self, queue: Queue, size: int) -> None:
        queue.collect()
        self.queue = queue
        self.address = queue.core.allocate(size)

    def __del__(self) -> None:
        if hasattr(self, "address"):
            self.queue.garbage.append((self.queue.core.free, self.address))


class Mirror(Allocation):
    def __init__(self, queue: Queue, array: Array) -> None:
        super().__init__(queue, array.end - array.start)
        self.array = array
        self.memory: Any = _core.memory(array.start, array.end)
        self.known: bytearray | None = None  # The array when it was last uploaded or filled.
        self.writer: str | None = None  # The output as which queued kernels write it.


def _start(mirror: Mirror) -> int:
    return mirror.array.start


class _Drained:
    """A lock. torch_npu queues operators on a thread, and hands them over when asked its stream."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._lock = stream, threading.RLock()

    def __enter__(self) -> None:
        _ = self._stream.npu_stream
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class Queue:
    """Its callers hold `lock`. Finalizers run at any time, so they only add to `garbage`."""

    def __init__(self, stream: object) -> None:
        self.core = _core.Session()
        self._process = os.getpid()
        self.lock: Any = _Drained(stream) if hasattr(stream, "npu_stream") else threading.RLock()
        self.handles: set[int] = set()  # Of the open instances. None outlives the device.
        self.garbage: list[tuple[Callable[[Any], object], Any]] = []
        self.unchecked: dict[Instance, int] = {}  # Those that have computed, and on which thread.
        self._mirrors: weakref.WeakValueDictionary[object, Mirror] = weakref.WeakValueDictionary()
        self._written: list[Mirror] = []  # By address. No two overlap.
        self._fetching: list[bytearray] = []
        self._kept: dict[object, Array] = {}
        self._kept_bytes = 0

    @property
    def inherited(self) -> bool:
        """After a fork the device is the parent's, and a thread that is gone may hold the lock."""
        return os.getpid() != self._process

    def destroy(self, handle: int) -> None:
        self.handles.remove(handle)
        try:
            self.core.destroy(handle)
        except TilesinkError:  # In a signal handler. It is still there, for `close` to destroy.
            self.handles.add(handle)
            raise

    def collect(self) -> None:
        while self.garbage:
            release, thing = self.garbage.pop()
            release(thing)

    def keep(self, array: Array) -> None:
        """Keeps an array alive until the next wait."""
        if (key := (array.start, array.end, array.device_type)) not in self._kept:
            self._kept[key] = array
            self._kept_bytes += array.end - array.start

    def bound(self) -> None:
        if len(self._kept) > _MOST_ARRAYS or self._kept_bytes > _MOST_BYTES:
            self.finish(())

    def mirrored(self, array: Array) -> Array:
        """A host array at the address of its mirror, which is up to date."""
        mirror = self._mirrors.get((array.start, array.end))
        if mirror is None:
            mirror = self._mirrors[array.start, array.end] = Mirror(self, array)
        self.update(mirror)
        _, address, start, end, form, writable, device_type, _ = array
        address += mirror.address - start
        return Array((mirror, address, start, end, form, writable, device_type, 0))

    def land_over(self, array: Array) -> None:
        """Waits if the array has bytes that only a mirror holds yet."""
        before = bisect.bisect_left(self._written, array.end, key=_start)
        if before and self._written[before - 1].array.end > array.start:
            self.finish(())

    def update(self, mirror: Mirror) -> None:
        if mirror.writer is None or mirror.known != mirror.memory:
            self.land_over(mirror.array)
            if mirror.known != mirror.memory:
                mirror.known = None
                known = bytearray(mirror.memory)  # Another thread may write the array meanwhile.
                self.core.copy_in(mirror.address, view(known, {}).start, len(known))
                mirror.known = known

    def will_write(self, mirror: Mirror, name: str) -> None:
        if mirror.writer is None and len(mirror.memory):
            bisect.insort(self._written, mirror, key=_start)
            mirror.writer = name

    def fetch(self, address: int, size: int) -> bytearray:
        """Bytes that the next wait fills. They outlive a wait that is interrupted."""
        self._fetching.append(data := bytearray(size))
        self.core.copy_out(data, address)
        return data

    def writers(self, memory: object = None) -> list[Instance]:
        """The instances whose failure would leave this thread, or that memory, with old values."""
        thread = threading.get_ident()
        return [
            instance
            for instance, its in self.unchecked.items()
            if its == thread or (memory is not None and instance._holds(memory))
        ]

    def finish(self, instances: Iterable[Instance]) -> None:
        """Waits, fills the outputs, and raises the first failure of those instances."""
        try:
            self.collect()
            fetched = {each: self.fetch(each.address, len(each.memory)) for each in self._written}
            failures = {instance: instance._check() for instance in instances}
            if not failures:
                self.core.wait()
        except TilesinkError as error:
            if error.status == Status.DEVICE:  # Closing has nothing left to wait for.
                self.unchecked.clear()
            raise
        errors = [error for error in failures.values() if error]
        for mirror, data in fetched.items():
            if mirror.known == mirror.memory:
                mirror.memory[:] = mirror.known = data
            elif data == mirror.memory:
                mirror.known = data
            else:
                mirror.known = None
                problem = "the array was changed while a queued compute had yet to fill it"
                errors.append(TilesinkError(f"{mirror.writer}: {problem}", port=mirror.writer))
        for mirror in self._written:  # First, so that an interrupt leaves no writer unlisted.
            mirror.writer = None
        self._written, self._fetching = [], []
        for instance, failure in failures.items():
            self.unchecked.pop(instance, None)
            if failure:
                self.core.clear(instance._handle)
        self._kept, self._kept_bytes = {}, 0
        self.collect()
        if errors:
            raise errors[0]

    def close(self) -> None:
        for handle in list(self.handles):
            self.destroy(handle)
        self.core.close()
        self.unchecked.clear()
        self.garbage.clear()
        self._written, self._fetching, self._kept = [], [], {}
