"""Memory on a device."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _core
from ._array import HOST, OWN, dtype_name, place_name, view
from ._core import Array
from ._errors import TilesinkError, fit

if TYPE_CHECKING:
    from ._device import Device
    from ._queue import Allocation


def size_of(dtype: int, shape: tuple[int, ...]) -> int:
    bits = _core.dtype(dtype)[1]
    if not bits:
        raise TilesinkError(f"elements of {dtype_name(dtype)} have no size")
    return fit((math.prod(shape) * bits + 7) // 8, "the size in bytes", 63)


def dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dense_on_host(source: object) -> Array:
    array = view(source, {})
    if array.device_type not in HOST:
        place = place_name(array.device_type, array.device_id)
        raise TilesinkError(f"the array lies on {place}, not in host memory")
    if array.form[2] is not None:
        raise TilesinkError(f"the array has strides {array.form[2]}; make it contiguous")
    return array


class Buffer:
    """A tensor on a device, from Device.zeros or Device.upload, for any of its instances.

    Its memory is freed once nothing refers to it and queued work has run.
    """

    def __init__(
        self,
        device: Device,
        memory: Allocation,
        address: int,
        dtype: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self.address = address
        self.dtype = dtype_name(dtype)
        self.shape = shape
        self.strides = dense(shape) if strides is None else strides  # In elements.
        self.nbytes = size_of(dtype, shape)
        self._device, self._queue, self._is_view = device, memory.queue, strides is not None
        axes = list(zip(shape, self.strides, dense(shape), strict=True))
        gaps = self.nbytes and any(size > 1 and step != own for size, step, own in axes)
        last = sum((size - 1) * step for size, step, _ in axes)
        end = address + (size_of(dtype, (last + 1,)) if gaps else self.nbytes)
        form = dtype, shape, self.strides if gaps else None
        self._array = Array((memory, address, address, end, form, True, OWN, 0))

    def __repr__(self) -> str:
        return f"Buffer({self.dtype!r}, {self.shape}, address={self.address:#x})"

    def _view(self, first: int, shape: Iterable[int], strides: Iterable[int]) -> Buffer:
        dtype = self._array.form[0]
        if (bits := first * _core.dtype(dtype)[1]) % 8:
            raise TilesinkError(f"a view cannot start after {bits} bits, which is not whole bytes")
        address = self.address + bits // 8
        return Buffer(self._device, self._array.owner, address, dtype, (*shape,), (*strides,))

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> Buffer:
        """A view of the same memory, as NumPy's with integers and forward slices."""
        picks = index if isinstance(index, tuple) else (index,)
        if len(picks) > len(self.shape):
            raise IndexError(f"there are {len(picks)} indices for {len(self.shape)} axes")
        first, shape, strides = 0, [], []
        for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            run = range(size)[picks[axis] if axis < len(picks) else slice(None)]
            if isinstance(run, range):
                if run.step < 0:
                    raise TilesinkError(f"a step is at least 1, not {run.step}")
                shape.append(len(run))
                strides.append(stride * run.step)
            first += (run.start if isinstance(run, range) else run) * stride
        return self._view(first, shape, strides)

    def transpose(self, *axes: int) -> Buffer:
        """A view with the axes in this order."""
        if sorted(axes) != [*range(len(self.shape))]:
            raise TilesinkError(f"{axes} is no order of {len(self.shape)} axes")
        return self._view(0, (self.shape[i] for i in axes), (self.strides[i] for i in axes))

    def reshape(self, *shape: int) -> Buffer:
        """A view of a dense buffer, with as many elements."""
        shape = tuple(fit(size, "an extent", 63) for size in shape)
        if self._array.form[2] is not None or math.prod(shape) != math.prod(self.shape):
            raise TilesinkError(f"{self.shape} with strides {self.strides} cannot become {shape}")
        return self._view(0, shape, dense(shape))

    def _match(self, source: object) -> Array:
        if self._array.form[2] is not None:
            raise TilesinkError(f"the view has strides {self.strides}; copy the whole buffer")
        array = dense_on_host(source)
        if array.form != self._array.form:
            raise TilesinkError(
                f"the array is {dtype_name(array.form[0])} {array.form[1]}, "
                f"but the buffer is {self.dtype} {self.shape}"
            )
        return array

    def upload(self, source: object) -> None:
        """Queues a copy of a host array of the same type and shape, as it is now."""
        array = self._match(source)
        if self._is_view and (bits := math.prod(self.shape) * _core.dtype(array.form[0])[1]) % 8:
            raise TilesinkError(f"the view ends after {bits} bits; copy whole bytes")
        with self._queue.lock:
            self._queue.land_over(array)
            self._queue.core.copy_in(self.address, array.start, self.nbytes)

    def download(self, out: Any = None) -> Any:
        """Waits, and fills `out` or a new NumPy array. Raises if a compute before it has failed."""
        if out is None:
            import numpy

            if self.dtype not in numpy.sctypeDict:
                raise TilesinkError(f"NumPy has no {self.dtype}; give a tensor to fill")
            out = numpy.empty(self.shape, self.dtype)
        array = self._match(out)
        if not array.writable:
            raise TilesinkError("the array is read-only")
        with self._queue.lock:
            data = self._queue.fetch(self.address, self.nbytes)
            self._queue.finish(self._queue.writers(self._array.owner))
        _core.memory(array.start, array.end)[:] = data
        return out
