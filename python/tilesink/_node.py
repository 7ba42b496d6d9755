"""Node descriptions, and the tuples that python/core/node.c makes a tsink_node of."""

from __future__ import annotations

import functools
import json
import numbers
import os
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Protocol

from . import _core
from ._array import HOST, dtype_name, dtype_number, view
from ._buffer import Buffer, dense
from ._core import Array
from ._errors import TilesinkError, about, encode, encode_path, fit

_ND = 2
_CORE_TYPES = ("ai", "vector", "mixed")
_PACKING = {"int": "q", "float": "f", "bool": "?", "dtype": "i"}


class SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Callable[..., object]: ...


@dataclass(frozen=True)
class DType:
    """A data type as the value of an attribute."""

    name: object


@dataclass(frozen=True)
class Extent:
    """An extent that `refresh` sets by name, from 0 to `largest`. `tokens * 8 + 448` is one too."""

    name: str
    largest: int
    _: KW_ONLY
    scale: int = 1
    offset: int = 0

    def __add__(self, more: int) -> Extent:
        return replace(self, offset=self.offset + fit(more, "what is added to an extent", 63))

    def __mul__(self, times: int) -> Extent:
        times = fit(times, "what multiplies an extent", 63)
        return replace(self, scale=self.scale * times, offset=self.offset * times)

    __radd__, __rmul__ = __add__, __mul__

    def __str__(self) -> str:
        return (
            self.name + f"*{self.scale}" * (self.scale != 1) + f"+{self.offset}" * bool(self.offset)
        )

    def at(self, value: int) -> int:
        return value * self.scale + self.offset


@dataclass(frozen=True)
class Tensor:
    """A tensor that is only planned for, or has `data`, or lies at a device `address`.

    `dtype` is a name such as "float16" or "DT_BF16", CANN's number, or a type of NumPy or PyTorch.
    Formats are CANN's names or numbers.
    """

    dtype: object
    shape: Sequence[int | Extent]
    _: KW_ONLY
    data: Buffer | SupportsDLPack | None = None
    address: int = 0
    format: int | str = _ND
    origin_format: int | str | None = None
    origin_shape: Sequence[int] | None = None
    strides: Sequence[int] | None = None  # In elements. By default those of `data`, or dense.

    @staticmethod
    def of(data: Buffer | SupportsDLPack, *extents: Extent | None) -> Tensor:
        """An array or a buffer whose first axes follow extents. None leaves an axis as it is."""
        dtype, shape, _ = locate(data).form
        if len(extents) > len(shape):
            raise TilesinkError(f"there are {len(extents)} extents for {len(shape)} axes")
        named = (extent or dim for extent, dim in zip(extents, shape, strict=False))
        return Tensor(dtype_name(dtype), (*named, *shape[len(extents) :]), data=data)


@dataclass(frozen=True)
class Refreshed:
    """A tensor that is replaced between launches. Those with one `binding` are replaced as one."""

    tensor: Tensor | Buffer | SupportsDLPack
    binding: str | None = None


# A type checker takes a dict that mixes tensors and arrays for one of objects.
Ports = Mapping[str, object]


@dataclass(frozen=True)
class Node:
    """One operator with its tensors. A port is a tensor, a list of them, or None if it is absent.

    Ports and attributes go by name if the operator declares them, and otherwise by their order.
    `platform` is a chip's name, the path of a CANN .ini, or figures that replace the default
    chip's; None is the device's. `compile_json` goes to the operator's parse function, and
    `core_type` is "ai", "vector" or "mixed", which takes the two ratios.
    """

    op: str
    inputs: Ports = field(default_factory=dict)
    outputs: Ports = field(default_factory=dict)
    attrs: Mapping[str, object] = field(default_factory=dict)
    _: KW_ONLY
    name: str | None = None
    platform: str | os.PathLike[str] | Mapping[str, int] | None = None
    deterministic: int = 0
    deterministic_level: int = 0
    compile_info: bytes | None = None
    tiling_capacity: int | None = None
    workspace_capacity: int | None = None
    compile_json: str | Mapping[str, object] | None = None
    kernel_name: str | None = None
    core_type: str = "ai"
    cube_ratio: int = 0
    vector_ratio: int = 0


Plugins = Iterable[str | os.PathLike[str]]


def add_plugins(core: _core.Session, plugins: Plugins) -> None:
    for path in [plugins] if isinstance(plugins, (str, os.PathLike)) else plugins:
        core.add_plugin(encode_path(path))


def locate(source: object) -> Array:
    return source._array if isinstance(source, Buffer) else view(source, {})


@dataclass(frozen=True)
class Form:
    """What a tensor must be, whatever array stands for it."""

    dtype: int
    shape: tuple[int | Extent, ...]
    strides: tuple[int, ...] | None

    @functools.cached_property
    def largest(self) -> tuple[int, ...]:
        return tuple(dim.at(dim.largest) if isinstance(dim, Extent) else dim for dim in self.shape)

    def always_fits(self, array: Array) -> bool:
        """Of an array that has passed `check`: whether it would at any extents."""
        named = any(isinstance(dim, Extent) for dim in self.shape[1:])
        return not named and array.form[1] == self.largest

    def check(self, array: Array, extents: Mapping[str, Any] | None, spare: bool = False) -> None:
        """Rows past a named first axis are harmless: up to its largest, or with `spare` any."""
        dtype, shape, strides = array.form
        if dtype != self.dtype:
            found, wanted = _core.dtype(dtype)[0], _core.dtype(self.dtype)[0]
            raise TilesinkError(f"dtype is {found}, but the image has {wanted}")
        if len(shape) != len(self.shape):
            problem = f"rank is {len(shape)}, but the image has {len(self.shape)}"
            raise TilesinkError(problem, found=len(shape), limit=len(self.shape))
        for axis, (size, dim) in enumerate(zip(shape, self.shape, strict=True)):
            need, holder = self.largest[axis], "the image has"
            if isinstance(dim, Extent) and extents is not None:
                if axis == 0 and (size == need or (spare and size >= dim.at(extents[dim.name]))):
                    continue
                need, holder = dim.at(extents[dim.name]), f"{dim} is"
            if size != need:
                problem = f"shape[{axis}] is {size}, but {holder} {need}"
                raise TilesinkError(problem, index=axis, found=size, limit=need)
        if strides != self.strides:
            theirs, ours = strides or dense(shape), self.strides or dense(shape)
            for axis, (size, step, own) in enumerate(zip(shape, theirs, ours, strict=True)):
                if size > 1 and step != own and 0 not in shape:
                    problem = f"strides[{axis}] is {step}, but the image has {own}"
                    raise TilesinkError(problem, index=axis, found=step, limit=own)


@dataclass
class Use:
    """One tensor of a node. Whoever places its data sets the last three fields."""

    node: int
    name: str
    is_output: bool
    by_value: bool
    refreshed: Refreshed | None
    form: Form
    array: Array | None
    address: int
    binding: str | None = None
    constant: bool = False


def _pack(code: str, values: Sequence[object]) -> bytes:
    try:
        return struct.pack(f"={len(values)}{code}", *values)
    except (OverflowError, struct.error):
        raise TilesinkError(f"{values} does not fit 32-bit floats") from None


def _dims(shape: Any, what: str) -> tuple[Any, ...]:
    if not isinstance(shape, Iterable):
        raise TilesinkError(f"{what} is {shape!r}, not a sequence")
    return tuple(
        dim
        if isinstance(dim, Extent) and what == "shape"
        else fit(dim, f"an extent of {what}", 64, True)
        for dim in shape
    )


def _format(given: int | str, what: str) -> int:
    if not isinstance(given, str):
        return fit(given, what, 32, signed=True)
    if (number := _core.number("format", encode(given, what))) is None:
        raise TilesinkError(f"{what} {given!r} is no format")
    return number


def _optional(text: object, what: str) -> bytes | None:
    return None if text is None else encode(text, what)


def _tensor(use: Use, tensor: Tensor) -> tuple[object, ...]:
    form, array = use.form, use.array
    origin = None if tensor.origin_shape is None else _dims(tensor.origin_shape, "origin_shape")
    origin_format = tensor.format if tensor.origin_format is None else tensor.origin_format
    value = (array.address, array.end - array.start) if array and use.constant else (0, 0)
    return (
        form.dtype,
        _pack("q", _dims(form.largest, "shape")),
        [encode(str(dim), "an extent") if isinstance(dim, Extent) else None for dim in form.shape],
        _format(tensor.format, "format"),
        _format(origin_format, "origin_format"),
        None if origin is None else _pack("q", origin),
        len(origin or ()),
        None if form.strides is None else _pack("q", form.strides),
        use.refreshed is not None,
        _optional(use.binding, "binding"),
        0 if use.constant else use.address,
        *value,
    )


def _platform(platform: str | os.PathLike[str] | Mapping[str, int]) -> bytes:
    if not isinstance(platform, Mapping):
        if isinstance(platform, os.PathLike) or str(platform).endswith(".ini"):
            return _core.platform(encode_path(platform), True)
        return _core.platform(encode(platform, "platform"), False)
    record, figures = bytearray(_platform(_core.DEFAULT_PLATFORM)), _core.figures()
    given = dict(platform)
    if "cube_cores" in given:  # As in a case file.
        given.setdefault("ai_cores", given["cube_cores"])
    for name, figure in given.items():
        if name not in figures:
            raise TilesinkError(f"a platform has no {name!r}, only {', '.join(figures)}")
        offset, code = figures[name]
        struct.pack_into(code, record, offset, fit(figure, name, 8 * struct.calcsize(code)))
    return bytes(record)


def _kernel(node: Node) -> tuple[object, ...]:
    if node.core_type not in _CORE_TYPES:
        raise TilesinkError(f"core_type is {node.core_type!r}, not {' or '.join(_CORE_TYPES)}")
    text = node.compile_json
    if text is not None and node.compile_info:
        raise TilesinkError("give compile_info or compile_json, not both")
    return (
        _optional(node.kernel_name, "kernel_name"),
        _optional(json.dumps(dict(text)) if isinstance(text, Mapping) else text, "compile_json"),
        _CORE_TYPES.index(node.core_type),
        fit(node.cube_ratio, "cube_ratio", 32),
        fit(node.vector_ratio, "vector_ratio", 32),
    )


def _kind(value: object) -> str:
    if isinstance(value, (list, tuple)):
        kinds = {_kind(item) for item in value} or {"int"}
        # Integers among floats are floats; any other mixture is refused item by item.
        return "list_" + min(kinds, key=lambda kind: (not kind.endswith("float"), kind))
    if isinstance(value, bool) or type(value).__name__ in ("bool", "bool_"):
        return "bool"
    for kind, name in (numbers.Integral, "int"), (numbers.Real, "float"), (str, "string"):
        if isinstance(value, kind):
            return name
    return "dtype" if isinstance(value, DType) else "tensor"


def _scalar(value: Any, kind: str) -> Any:
    if kind == "dtype":
        return dtype_number(value.name if isinstance(value, DType) else value)
    if kind != _kind(value) and (kind, _kind(value)) != ("float", "int"):
        raise TilesinkError(f"{value!r} is no {kind}")
    if kind == "string":
        return encode(value, "the value")
    return fit(value, "the value", 64, signed=True) if kind == "int" else value


class Description:
    """Nodes as `tuples`, which borrow from it. `place` says where each tensor's data lies."""

    def __init__(
        self,
        nodes: Sequence[Node],
        declared: Callable[[bytes], _core.Declaration],
        reach: Callable[[object], Array],
        place: Callable[[Use], None],
    ) -> None:
        self._declared, self._platforms = functools.cache(declared), functools.cache(_platform)
        self._reach, self._place = reach, place
        self._kept: list[Array] = []
        self.tuples = []
        # Of each node: the names of its inputs, outputs and attributes, by position.
        self.names: list[list[Sequence[str]]] = []
        for index, node in enumerate(nodes):
            name = node.name or node.op
            with about(name, op=node.op, node=index, node_name=name):
                self.tuples.append(self._node(index, node))

    def _node(self, index: int, node: Node) -> tuple[object, ...]:
        op = encode(node.op, "op")
        inputs, outputs, kinds, by_value = self._declared(op)
        inputs, outputs = inputs or [*node.inputs], outputs or [*node.outputs]
        self.names.append([inputs, outputs, [name for name, _ in kinds] or [*node.attrs]])
        platform: Any = node.platform
        if isinstance(platform, Mapping):
            platform = _platform(platform)
        elif platform is not None:
            platform = self._platforms(platform)
        tiling, workspace = node.tiling_capacity, node.workspace_capacity
        return (
            op,
            encode(node.name or node.op, "name"),
            self._ports(index, "input", node.inputs, inputs, by_value),
            self._ports(index, "output", node.outputs, outputs, 0),
            [self._attr(name, value, dict(kinds).get(name)) for name, value in node.attrs.items()],
            fit(node.deterministic, "deterministic", 32, signed=True),
            fit(node.deterministic_level, "deterministic_level", 32, signed=True),
            platform,
            _kernel(node),
            None if node.compile_info is None else bytes(memoryview(node.compile_info)),
            -1 if tiling is None else fit(tiling, "tiling_capacity", 63),
            -1 if workspace is None else fit(workspace, "workspace_capacity", 63),
        )

    def _ports(
        self, node: int, what: str, given: Ports, names: Sequence[str], by_value: int
    ) -> list[object]:
        """In C, ports go by position."""
        for name in given:
            if name not in names:
                problem = f"there is no {what} {name!r}, only {', '.join(names)}"
                raise TilesinkError(problem, port=name)
        ports: list[object] = []
        for position, name in enumerate(names[: max(map(names.index, given), default=-1) + 1]):
            port: Any = given.get(name)
            if isinstance(port, (list, tuple)):
                operands = {f"{name}[{index}]": operand for index, operand in enumerate(port)}
            else:
                operands = {} if port is None else {name: port}
            tensors = []
            for label, operand in operands.items():
                with about(f"{what} {label}", port=name):
                    use, tensor = self._use(node, label, operand)
                    use.is_output, use.by_value = what == "output", bool(by_value >> position & 1)
                    self._place(use)
                    tensors.append(_tensor(use, tensor))
            ports.append((encode(name, "a port's name"), tensors))
        return ports

    def _use(self, node: int, name: str, operand: Any) -> tuple[Use, Tensor]:
        refreshed = operand if isinstance(operand, Refreshed) else None
        tensor = refreshed.tensor if refreshed else operand
        data = tensor.data if isinstance(tensor, Tensor) else tensor
        array = None if data is None and data is not tensor else self._reach(data)
        if array:
            self._kept.append(array)
            if data is tensor:
                tensor = Tensor(*array.form[:2])
        assert isinstance(tensor, Tensor)
        shape, strides = _dims(tensor.shape, "shape"), array.form[2] if array else None
        if tensor.strides is not None:
            strides = _dims(tensor.strides, "strides")
            if len(strides) != len(shape):
                raise TilesinkError(f"there are {len(strides)} strides for {len(shape)} axes")
        form = Form(dtype_number(tensor.dtype), shape, strides)
        address = fit(tensor.address, "address", 64)
        if array:
            if address:
                raise TilesinkError("it has both data and an address")
            form.check(array, None)
            address = array.address
        binding = refreshed.binding if refreshed else None
        return Use(node, name, False, False, refreshed, form, array, address, binding), tensor

    def _attr(self, name: str, value: Any, kind: str | None) -> tuple[object, ...]:
        with about(f"attribute {name}", port=name):
            kind = kind or _kind(value)
            if (number := _core.number("kind", kind.encode())) is None:
                raise TilesinkError(f"no attribute is a {kind}")
            return encode(name, "its name"), number, *self._value(value, kind)

    def _value(self, value: Any, kind: str) -> tuple[int, object]:
        """The count of a list's items, and the value as C has it."""
        if kind == "tensor":
            use, tensor = self._use(0, "", value)
            if not use.array or use.array.device_type not in HOST:
                raise TilesinkError("a constant must lie in host memory")
            use.constant = True
            self._place(use)
            return 0, [_tensor(use, tensor)]
        if not kind.startswith("list_"):
            item = _scalar(value, kind)
            return 0, _pack(_PACKING[kind], [item]) if kind in _PACKING else item
        if not isinstance(value, (list, tuple)):
            raise TilesinkError(f"{value!r} is no {kind}")
        inner = kind.removeprefix("list_")
        read = self._value if inner.startswith("list_") else _scalar
        items = [read(item, inner) for item in value]
        return len(items), _pack(_PACKING[inner], items) if inner in _PACKING else items
