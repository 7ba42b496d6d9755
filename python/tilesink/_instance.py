"""Images that live on a device."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _core
from ._array import OWN
from ._core import Array
from ._errors import Status, TilesinkError, about, encode, fit
from ._node import Node
from ._queue import Allocation, Mirror
from ._slots import Slot, Slots, check_apart

if TYPE_CHECKING:
    from ._device import Device

_T = TypeVar("_T")
Nodes = int | str | range | slice | None


@dataclass(frozen=True)
class Result:
    """What a tiling decided. The operator's header describes `tiling_data`."""

    tiling_key: int
    block_dim: int
    workspace_sizes: tuple[int, ...]
    tiling_data: bytes = field(repr=False)
    condition: int
    schedule_mode: int
    local_memory_bytes: int
    aicpu_block_dim: int
    simt_block: tuple[int, ...]
    simt_grid: tuple[int, ...]
    needs_atomic: bool


class Region(NamedTuple):
    address: int
    nbytes: int


class Places(NamedTuple):
    """Where a kernel finds a node's parts on the device. The sizes are those reserved."""

    context: Region
    plan: Region
    report: Region
    workspace: Region
    outbox: Region  # With the tiling key and the block dim.
    task: Region


class Instance:
    """An image on a device, from Device.load.

    A launch sees each array as it is at that call, and a wait fills the outputs. Where a call takes
    `nodes`, that is an index, a range, a node's name, or "layer3" for all those named "layer3.*".
    """

    def __init__(self, device: Device, nodes: Node | Sequence[Node]) -> None:
        self._handle = 0
        self._device, self._queue = device, device._queue
        self._core, self._lock = self._queue.core, self._queue.lock
        self._queued = device.name != "host"
        # For each slot its array, or None; for each extent its value.
        self._held: dict[str, Any] = {}
        # Why an array does not fit the extents. The device then has no address for it.
        self._unfit: dict[str, str] = {}
        with self._lock:
            self._queue.collect()
            slots = Slots(device, nodes)
            self._adopt(slots)
            self._held = slots.held | slots.largest
            check_apart(self._mirrors(0, len(slots.nodes)))
            self._handle = self._load(slots)
            self._queue.handles.add(self._handle)
            names = *slots.refreshed, *slots.largest
            self._words = {
                name: self._core.find(self._handle, encode(name, "name")) for name in names
            }
            self._table = bytearray(16 * len(names))
            first = slots.addresses | slots.largest
            with memoryview(self._table).cast("Q") as table:
                for name, word in self._words.items():
                    table[word] = first.get(name, 0)
            self._note(self._held)
        slots.held.clear()

    def _load(self, slots: Slots, *handle: int) -> int:
        try:
            return self._core.load(slots.description.tuples, *handle)
        except TilesinkError as error:
            slots.explain(error, self._core.refusal())
            raise
        finally:
            del slots.description

    def _adopt(self, slots: Slots) -> None:
        self._slots, self._refreshed, self._all = slots, slots.refreshed, (0, len(slots.nodes))
        self._named: dict[str, list[int]] = {}
        self._mirrored: set[str] = set()
        # The refreshed slots whose arrays may not fit every value of their extents.
        self._tight = set(slots.refreshed.values())
        for index, (name, _) in enumerate(slots.nodes):
            while name:
                self._named.setdefault(name, []).append(index)
                name = name.rpartition(".")[0]

    def _note(self, holders: dict[str, Any]) -> None:
        for key, array in holders.items():
            if type(array) is Array and type(array.owner) is Mirror:
                self._mirrored.add(key)
            else:
                self._mirrored.discard(key)

    def refresh(self, /, **given: object) -> None:
        """Sets extents, and replaces Refreshed tensors with arrays, buffers or device addresses.

        A tensor goes by its binding, or else by its port: "x", "x[1]" in a list, "NODE.x" in a
        bundle. It is one copy. If anything is refused, nothing changes.
        """
        with self._lock:
            store, handle = self._core.refresh, self._handle
            if not store(handle, self._table, self._words, given, self._held, None):
                self._refresh(given)

    def _refresh(self, given: dict[str, Any]) -> None:
        held, slots = self._held, self._slots
        values: dict[str, int] = {}
        holders: dict[str, Any] = {}
        extents, unfit = held, self._unfit
        if slots.largest and not slots.largest.keys().isdisjoint(given):
            extents, unfit = self._resize(given, values, holders)
        for name, source in given.items():
            slot = self._refreshed.get(name)
            if slot is None:
                if name in slots.largest:
                    continue
                known = ", ".join(self._words) or "none"
                raise TilesinkError(
                    f"{name!r} is not among the refreshed tensors: {known}", port=name
                )
            try:
                if isinstance(source, int):
                    if 0 < source < _core.LEAST_ADDRESS:
                        raise TilesinkError(f"{source} is no address; a value goes in an array")
                    values[name], holders[name] = fit(source, "the address", 64), None
                    continue
                array = self._device._reach(source)
                if array.form != slot.plain:
                    for form in slot.forms:
                        form.check(array, extents)
                if self._queued or slot.is_output:
                    array = slots.settle(array, slot)
                values[name], holders[name] = array.address, array
                self._tight.add(slot)
            except TilesinkError as error:
                error.at(name, port=name)
                raise
        if self._queued:
            self._queue.bound()
            self._retire(holders)
            self._mirrored.update(holders)  # Too many is harmless, should the copy be interrupted.
        self._core.refresh(self._handle, self._table, self._words, values, held, holders)
        if self._queued:
            self._note(holders)
        if unfit or self._unfit:
            self._unfit = {name: why for name, why in unfit.items() if name not in given}

    def _resize(
        self, given: dict[str, Any], values: dict[str, int], holders: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """Takes the extents of a refresh, and withdraws the arrays that no longer fit them."""
        extents, followers = {}, set()
        for name, largest in self._slots.largest.items():
            extents[name] = self._held[name]
            if name in given:
                value = fit(given[name], name, 64, signed=True)
                if not 0 <= value <= largest:
                    problem = f"{name} is {value}, outside 0 to {largest}"
                    raise TilesinkError(
                        problem, Status.LIMIT, port=name, found=value, limit=largest
                    )
                if value != extents[name]:
                    followers |= self._tight & self._slots.followers[name]
                extents[name] = values[name] = holders[name] = value
        unfit = dict(self._unfit)
        for slot in followers:
            if slot.key in given:
                continue
            array = self._held[slot.key]
            if array and (
                slot.key in unfit or not all(form.always_fits(array) for form in slot.forms)
            ):
                values[slot.key] = self._refit(slot, array, extents, unfit)
            else:
                self._tight.discard(slot)
        return extents, unfit

    def _refit(
        self, slot: Slot, array: Array, extents: dict[str, Any], unfit: dict[str, str]
    ) -> int:
        try:
            for form in slot.forms:
                form.check(array, extents, spare=True)
        except TilesinkError as error:
            unfit[slot.key] = str(error)
            return 0
        unfit.pop(slot.key, None)
        return array.address

    def _retire(self, keys: dict[str, Any]) -> None:
        """A buffer's or a mirror's memory is freed in the queue's order; an array's is not."""
        for key in keys:
            array = self._held.get(key)
            if type(array) is not Array or array.device_type == OWN:
                continue
            if type(array.owner) is not Mirror or array.owner.writer:
                self._queue.keep(array)

    def reshape(self, nodes: Node | Sequence[Node]) -> None:
        """Takes the same nodes with new shapes, which must fit what was reserved. Tile again.

        Extents return to their largest. A Refreshed tensor without data keeps what it had.
        """
        with self._lock:
            if not self._handle:
                raise TilesinkError("the instance is closed")
            slots = Slots(self._device, nodes, self._held)
            # An image has no names of bindings, so the library cannot see two of them trade places.
            if [*slots.refreshed, *slots.largest] != [*self._words]:
                known = ", ".join(self._words) or "none"
                raise TilesinkError(
                    f"a reshape keeps the refreshed tensors and extents, in their order: {known}"
                )
            holders: dict[str, Any] = slots.held | slots.largest
            values = dict(slots.largest)
            unfit: dict[str, str] = {}
            for name, slot in slots.refreshed.items():
                if name in slots.addresses:
                    values[name] = slots.addresses[name]
                elif array := holders[name] or self._held[name]:
                    values[name], holders[name] = self._refit(slot, array, holders, unfit), array
            if self._queued:
                self._retire(holders)
            self._load(slots, self._handle)
            try:
                self._core.refresh(
                    self._handle, self._table, self._words, values, self._held, holders
                )
                self._adopt(slots)
                self._note(holders)
                self._unfit = unfit
            except BaseException:  # It has new shapes for its old arrays.
                self._abandon()
                raise
        slots.held.clear()

    def _range(self, nodes: Nodes) -> tuple[int, int]:
        count = self._all[1]
        if nodes is None:
            return self._all
        if isinstance(nodes, str):
            if not (found := self._named.get(nodes)):
                raise TilesinkError(f"no node is named {nodes!r} or '{nodes}.*'", Status.NOT_FOUND)
            if found[-1] - found[0] >= len(found):
                raise TilesinkError(f"the nodes of {nodes!r} do not follow one another: {found}")
            return found[0], len(found)
        if isinstance(nodes, slice):
            nodes = range(count)[nodes]
        if not isinstance(nodes, range):
            nodes = range(first := fit(nodes, "node", 32), first + 1)
        if nodes.step != 1 or not 0 <= nodes.start < nodes.stop:
            raise TilesinkError(f"{nodes} is no run of one or more nodes")
        if nodes.stop > count:
            problem = f"there is no node {nodes.stop - 1}; the instance has {count}"
            raise TilesinkError(problem, found=nodes.stop - 1, limit=count)
        return nodes.start, len(nodes)

    def _one(self, node: int | str) -> int:
        first, count = self._range(node)
        if count != 1:
            raise TilesinkError(f"{node!r} stands for {count} nodes, not one")
        return first

    def _mirrors(
        self, first: int, count: int, kernels: bool = True
    ) -> dict[Mirror, tuple[str, bool]]:
        """Those that a launch uses: the name of each, and whether it is written."""
        mirrors: dict[Mirror, tuple[str, bool]] = {}
        for uses in self._slots.uses[first : first + count]:
            for slot, is_output, by_value in uses:
                if not (kernels or by_value) or not (array := self._held.get(slot.key)):
                    continue
                if why := self._unfit.get(slot.key):
                    raise TilesinkError(f"{slot.name}: {why}; refresh it", port=slot.name)
                if type(array.owner) is Mirror and (is_output or array.owner not in mirrors):
                    mirrors[array.owner] = slot.name, is_output
        return mirrors

    def _prepare(self, first: int, count: int, kernels: bool) -> None:
        mirrors = self._mirrors(first, count, kernels)
        check_apart(mirrors)
        for mirror in mirrors:
            self._queue.update(mirror)
        for mirror, (name, is_output) in mirrors.items():
            if is_output:
                if self._device._streams:
                    # A graph's replays would not fill the array, and a capture refuses to allocate.
                    with about(f"{name}, an output in host memory", port=name):
                        Allocation(self._queue, 0)
                self._queue.will_write(mirror, name)

    def tile(self, nodes: Nodes = None) -> None:
        """Queues the tiling, by default of every node."""
        first, count = self._all if nodes is None else self._range(nodes)
        with self._lock:
            if self._mirrored or self._unfit:
                self._prepare(first, count, False)
            self._core.tile(self._handle, first, count)

    def compute(self, nodes: Nodes = None) -> None:
        """Queues the kernels that the latest tiling chose, by default of every node."""
        first, count = self._all if nodes is None else self._range(nodes)
        with self._lock:
            if self._mirrored or self._unfit:
                self._prepare(first, count, True)
            if self._handle in self._queue.handles:
                self._queue.unchecked[self] = threading.get_ident()
            self._core.compute(self._handle, first, count)

    def verify(self, nodes: Nodes = None) -> None:
        """For your own kernels: queues the latest refresh, and fails if a plan is stale."""
        first, count = self._range(nodes)
        with self._lock:
            self._prepare(first, count, False)
            self._core.verify(self._handle, first, count)

    def _ask(self, call: Callable[..., _T], *arguments: int) -> _T:
        try:
            return call(self._handle, *arguments)
        except TilesinkError as error:
            if error.status == Status.LAUNCH:
                self._slots.explain(error, self._core.failure(self._handle))
            raise

    def _check(self) -> TilesinkError | None:
        try:
            self._ask(self._core.check)
        except TilesinkError as error:
            if error.status != Status.LAUNCH:
                raise
            return error
        return None

    def _holds(self, memory: object) -> bool:
        return any(type(array) is Array and array.owner is memory for array in self._held.values())

    def wait(self) -> None:
        """Waits for the queue, and raises the first failure since the last wait.

        That may be another instance's, if this thread has queued a compute on it.
        """
        with self._lock:
            self._queue.finish(dict.fromkeys((*self._queue.writers(), self)))

    def read(self, node: int | str = 0) -> Result:
        """Waits, and returns what the latest tiling decided for a node."""
        index = self._one(node)
        with self._lock:
            self.wait()
            return Result(*self._ask(self._core.read, index))

    def run(self, *, compute: bool = False) -> Result:
        """Tiles, computes if asked to, and reads the first node's result."""
        with self._lock:
            self.tile()
            if compute:
                self.compute()
            return self.read()

    def plan(self, node: int | str = 0, table: str = "plan") -> dict[str, Any]:
        """Waits, and returns a table of a node's plan: a NumPy array of int64 for each column."""
        import numpy

        index = self._one(node)
        with self._lock:
            self._prepare(index, 1, False)
            self.wait()
            try:
                tables = self._ask(self._core.list_plan, index)
            except TilesinkError as error:
                if error.status == Status.LAUNCH:
                    self._core.clear(self._handle)  # Or the next wait would raise it again.
                raise
        for name, columns, rows in tables:
            if name == table:
                values = numpy.frombuffer(rows, numpy.int64).reshape(-1, len(columns)).T.copy()
                return dict(zip(columns, values, strict=True))
        known = ", ".join(name for name, *_ in tables)
        raise TilesinkError(f"the plan has no table {table!r}, only {known}", Status.NOT_FOUND)

    def locate(self, node: int | str = 0) -> Places:
        """Where a node's parts lie on the device, for as long as the instance is open."""
        index = self._one(node)
        with self._lock:
            return Places(*(Region(*place) for place in self._core.locate(self._handle, index)))

    def close(self) -> None:
        """Waits first, if it has computed since the last wait."""
        try:
            if self in self._queue.unchecked and not self._queue.inherited:
                self.wait()
        finally:
            self._abandon()

    def _abandon(self) -> None:
        if not self._queue.inherited:
            # A device that is closed or lost has freed everything.
            with self._lock, contextlib.suppress(TilesinkError):
                self._queue.unchecked.pop(self, None)
                self.__del__()
                self._queue.collect()

    def __enter__(self) -> Instance:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        if raised:
            self._abandon()
        else:
            self.close()

    def __del__(self) -> None:
        handle, held, self._handle, self._held = self._handle, self._held, 0, {}
        if handle in self._queue.handles:
            self._queue.garbage.append((self._queue.destroy, handle))
            for array in held.values():
                if self._queued and type(array) is Array:
                    self._queue.garbage.append((self._queue.keep, array))
