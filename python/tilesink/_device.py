"""Devices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ._array import CUDA, EXTERNAL, HOST, MANAGED, dtype_number, place_name, view
from ._buffer import Buffer, dense_on_host, size_of
from ._core import Array
from ._errors import TilesinkError, encode, fit
from ._instance import Instance
from ._node import Node, Plugins, add_plugins
from ._queue import Allocation, Queue

_LEGACY_STREAM = 1  # CUDA's default stream, to CUDA and to DLPack.


class Device:
    """A device by name, such as "cpu" or "host". Threads may share it; calls take turns.

    `plugins` are shared objects with more operators. With a `timeout`, a wait that sees nothing
    finish for so many seconds loses the device. `stream` is PyTorch's stream, or a stream's handle.
    """

    def __init__(
        self,
        name: str = "cpu",
        *,
        plugins: Plugins = (),
        timeout: float | None = None,
        stream: Any = 0,
    ) -> None:
        encoded = encode(name, "name")
        self.name = name = name.lower()  # The library takes any letter case.
        self._queue = queue = Queue(stream)
        handle = getattr(stream, "npu_stream", getattr(stream, "cuda_stream", stream))
        handle = fit(handle, "stream", 64)
        self._streams: dict[int, int] = {}  # For the device types whose memory it uses in place.
        if name == "cuda":
            handle = handle or _LEGACY_STREAM
            self._streams = {CUDA: handle, MANAGED: handle}
        elif name == "ascend" and handle:
            self._streams = {EXTERNAL: handle}
        if timeout is not None and not timeout >= 0:
            raise TilesinkError(f"timeout is {timeout}, not a number of seconds")
        limit = 0 if timeout in (None, math.inf) else math.ceil((timeout or 0) * 1000)
        add_plugins(queue.core, plugins)
        opened = queue.core.open(encoded, fit(limit, "timeout in ms", 32), handle)
        self.machine, self._ordinal = opened

    def load(self, nodes: Node | Sequence[Node]) -> Instance:
        """Builds and uploads one node, or a bundle of several."""
        return Instance(self, nodes)

    def zeros(self, dtype: object, shape: Sequence[int]) -> Buffer:
        """A new buffer. Only its first bytes cross from the host."""
        dims = tuple(fit(extent, "an extent of shape", 63) for extent in shape)
        with self._queue.lock:
            buffer, core = self._allocate(dtype_number(dtype), dims), self._queue.core
            zeros = dense_on_host(bytes(min(buffer.nbytes, 4096)))
            core.copy_in(buffer.address, zeros.start, done := zeros.end - zeros.start)
            while size := min(done, buffer.nbytes - done):
                core.copy_within(buffer.address + done, buffer.address, size)
                done += size
        return buffer

    def upload(self, array: object) -> Buffer:
        """A new buffer, with the type, shape and values that a host array has now."""
        with self._queue.lock:
            buffer = self._allocate(*dense_on_host(array).form[:2])
            buffer.upload(array)
        return buffer

    def wait(self) -> None:
        """Waits for the queue, and raises the first failure of any instance that has computed."""
        with self._queue.lock:
            self._queue.finish(list(self._queue.unchecked))

    @property
    def stats(self) -> dict[str, int]:
        """Bytes moved, launches and waits since the device was opened."""
        with self._queue.lock:
            return self._queue.core.stats()

    def close(self) -> None:
        """Waits for any compute that nothing has waited for, then closes its instances too."""
        try:
            if self._queue.unchecked and not self._queue.inherited:
                self.wait()
        finally:
            self._abandon()

    def __enter__(self) -> Device:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        if raised:
            self._abandon()
        else:
            self.close()

    def __del__(self) -> None:
        if hasattr(self, "_queue"):
            self._abandon()

    def _abandon(self) -> None:
        if not self._queue.inherited:
            with self._queue.lock:
                self._queue.close()

    def _allocate(self, dtype: int, shape: tuple[int, ...]) -> Buffer:
        memory = Allocation(self._queue, size_of(dtype, shape))
        return Buffer(self, memory, memory.address, dtype, shape)

    def _reach(self, source: object) -> Array:
        """An array that this device can use, in place or through a mirror."""
        if isinstance(source, Buffer):
            if source._device is not self:
                raise TilesinkError(f"the buffer is on another device, {source._device.name!r}")
            return source._array
        array = view(source, self._streams)
        if array.device_type in HOST:
            return array
        if array.device_type in self._streams and array.device_id == self._ordinal:
            return array
        place = place_name(array.device_type, array.device_id)
        own = f"{self.name}:{self._ordinal}" if self._ordinal >= 0 else self.name
        if self.name == "ascend" and not self._streams:
            own += " without PyTorch's stream"
        raise TilesinkError(f"the array lies on {place}, which device {own} cannot use")
