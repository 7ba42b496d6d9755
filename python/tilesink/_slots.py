"""Which tensors of an instance share their data, and under which names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._array import HOST
from ._core import TSINK_FAULT_NEEDS_PORT, TSINK_FAULT_OVERLAP, Array
from ._errors import TilesinkError, fit
from ._node import Description, Extent, Form, Node, Use
from ._queue import Mirror

if TYPE_CHECKING:
    from ._device import Device


@dataclass(eq=False)
class Slot:
    """The data of one fixed tensor, or of the refreshed tensors of one name."""

    key: str
    name: str
    forms: set[Form] = field(default_factory=set)
    is_output: bool = False
    # The form of an array that needs no further check of it.
    plain: object = None


class Slots:
    """The slots of some nodes, with what each holds at first. `before` is what fixed ones held."""

    def __init__(
        self, device: Device, nodes: Node | Sequence[Node], before: Mapping[str, Any] | None = None
    ) -> None:
        nodes = [nodes] if isinstance(nodes, Node) else list(nodes)
        self.nodes = [(node.name or node.op, node.op) for node in nodes]
        self.refreshed: dict[str, Slot] = {}
        # Of each tensor of each node: whether it is an output, and whether tiling reads its values.
        self.uses: list[list[tuple[Slot, bool, bool]]] = [[] for _ in nodes]
        self.largest: dict[str, int] = {}
        self.followers: dict[str, set[Slot]] = {}  # The refreshed slots that follow each extent.
        self.held: dict[str, Array | None] = {}
        self.addresses: dict[str, int] = {}
        self._device, self._before = device, before
        self._copies = device.name != "host"
        declared = device._queue.core.operator
        self.description = Description(nodes, declared, device._reach, self._place)
        self._names = self.description.names
        for name in self.largest.keys() & self.refreshed.keys():
            raise TilesinkError(f"{name!r} names both an extent and a tensor", port=name)
        for slot in self.refreshed.values():
            if len(slot.forms) == 1:
                (form,) = slot.forms
                slot.plain = form.dtype, form.shape, form.strides

    def _place(self, use: Use) -> None:
        if use.array and use.constant:  # An attribute, whose values go into the image.
            self._device._queue.land_over(use.array)
            return
        name = f"{self.nodes[use.node][0]}.{use.name}" if len(self.nodes) > 1 else use.name
        if use.refreshed:
            name = use.binding = use.binding or name
            if name in self.refreshed and not use.refreshed.binding:
                raise TilesinkError(f"two refreshed tensors are named {name!r}")
            slot = self.refreshed.setdefault(name, Slot(name, name))
        else:  # No name has a NUL.
            slot = Slot(f"\0{use.node} {use.is_output} {use.name}", name)
        slot.forms.add(use.form)
        slot.is_output |= use.is_output
        self._follow(slot, use)
        array = use.array
        if array and not use.refreshed and self._before is not None:
            array = self._stay(array, self._before.get(slot.key))
        elif array:
            array = self.settle(array, slot)
        use.address = array.address if array else use.address
        if use.address and self.addresses.setdefault(slot.key, use.address) != use.address:
            raise TilesinkError(f"binding {name!r} is given two different tensors")
        held = self.held[slot.key] = array or self.held.get(slot.key)
        if held and use.is_output:
            self._check_output(held)
        self.uses[use.node].append((slot, use.is_output, use.by_value))

    def _follow(self, slot: Slot, use: Use) -> None:
        for axis, dim in enumerate(use.form.shape):
            if not isinstance(dim, Extent):
                continue
            largest = fit(dim.largest, f"the largest {dim.name}", 63)
            if self.largest.setdefault(dim.name, largest) != largest:
                other = self.largest[dim.name]
                raise TilesinkError(f"the largest {dim.name} is {largest} here, and {other} before")
            followers = self.followers.setdefault(dim.name, set())
            if use.refreshed:
                followers.add(slot)
            elif use.array and axis:
                problem = f"axis {axis} follows {dim.name}, so its array must be Refreshed"
                raise TilesinkError(problem, index=axis)

    def _stay(self, array: Array, before: Array | None) -> Array:
        if (
            before is None
            or array.start != before.start
            or array.end > before.end
            or array.address - array.start != _lead(before)
        ):
            raise TilesinkError("a reshape cannot move or grow an array that is not Refreshed")
        return before

    def explain(self, error: TilesinkError, fault: tuple[int, ...] | None) -> None:
        """Gives an error of the library's the fields of its fault."""
        if fault and fault[0] < len(self.nodes):
            error.node, step, code, group, position, index, found, limit = fault
            error.node_name, error.op = self.nodes[error.node]
            if code:
                error.step, error.fault, error.found, error.limit = step or None, code, found, limit
                error.index = index if index >= 0 else None
            # Their limit is another port, which the message names.
            if code in (TSINK_FAULT_OVERLAP, TSINK_FAULT_NEEDS_PORT):
                error.found = error.limit = None
            if 0 < group <= 3 and position < len(names := self._names[error.node][group - 1]):
                error.port = names[position]

    def _check_output(self, array: Array) -> None:
        if not array.writable:
            raise TilesinkError("the array is read-only")
        if array.form[2] is not None and self._copies and array.device_type in HOST:
            raise TilesinkError("a strided array cannot be copied back")

    def settle(self, array: Array, slot: Slot) -> Array:
        """The array as the device sees it."""
        if slot.is_output:
            self._check_output(array)
        if self._copies and array.device_type in HOST:
            return self._device._queue.mirrored(array)
        return array


def _lead(array: Array) -> int:
    """How far negative strides put its first element from its lowest byte."""
    return array.address - (array.owner.address if type(array.owner) is Mirror else array.start)


def check_apart(mirrors: dict[Mirror, tuple[str, bool]]) -> None:
    """What is written to one mirror of some bytes would not show in another."""
    # How far any mirror so far reaches, and how far any output does.
    ends = [(0, ""), (0, "")]
    for mirror in sorted(mirrors, key=lambda mirror: mirror.array.start):
        (name, is_output), start, end = mirrors[mirror], mirror.array.start, mirror.array.end
        reach, other = ends[not is_output]
        if start < min(reach, end):
            raise TilesinkError(
                f"{name} overlaps {other}, and one is an output; "
                "use one array for both, or rows of a Buffer",
                port=name,
            )
        ends = [max(ends[0], (end, name)), max(ends[1], (end * is_output, name))]
