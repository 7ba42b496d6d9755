"""Images as bytes: build, check, rebase and store them, with no device."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import _core
from ._array import HOST
from ._errors import TilesinkError, about, encode_path, fit
from ._node import Description, Node, Plugins, Use, add_plugins, locate


@dataclass(frozen=True)
class Finding:
    offset: int
    message: str
    warning: bool


class UnsoundImage(TilesinkError):
    """A failed check. The message is its first problem."""

    findings: Sequence[Finding] = ()


def check(
    data: bytes | bytearray | memoryview, *, base: int = 0, context: int = 0
) -> list[Finding]:
    """Returns the warnings of a sound image, or raises UnsoundImage.

    An image of CANN's has no header, so give its `base` and the address of its `context`.
    """
    found: list[tuple[int, str, bool]] = []
    places = fit(base, "base", 64), fit(context, "context", 64)
    try:
        _core.check(bytes(memoryview(data)), *places, found)
    except TilesinkError as error:
        findings = [Finding(*finding) for finding in found]
        raise UnsoundImage(str(error), error.status, findings=findings) from None
    return [Finding(*finding) for finding in found]


@dataclass(frozen=True)
class Image:
    """A sound image or bundle. Allocate `total_bytes` at `base` and copy `data` there."""

    data: bytes = field(repr=False)
    base: int = field(init=False)
    total_bytes: int = field(init=False)
    table: int = field(init=False)  # The device address of the words that a refresh overwrites.
    table_words: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", bytes(memoryview(self.data)))
        check(self.data)
        for name, value in _core.preamble(self.data).items():
            object.__setattr__(self, name, value)

    def rebase(self, base: int) -> Image:
        """The same image for another device address."""
        return Image(_core.rebase(self.data, fit(base, "base", 64)))

    def save(self, path: str | os.PathLike[str], *, raw: bool = False) -> None:
        """Writes the file whole or not at all; gzip-compressed unless `raw`."""
        with about(os.fspath(path)):
            _core.save(encode_path(path), self.data, raw)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Image:
        with about(os.fspath(path)):
            return Image(_core.load(encode_path(path)))


def build(nodes: Node | Sequence[Node], base: int = 0x100000000, *, plugins: Plugins = ()) -> Image:
    """Builds one node's image, or a bundle of several, for the device address `base`.

    An input array in host memory becomes a constant in the image, unless it is Refreshed.
    `plugins` are shared objects with more operators, whose worst cases run in this process.
    """
    nodes = [nodes] if isinstance(nodes, Node) else list(nodes)
    uses: list[Use] = []

    def place(use: Use) -> None:
        uses.append(use)
        if use.array and use.array.device_type in HOST:  # No host address gets into an image.
            use.address, use.constant = 0, not (use.refreshed or use.is_output)

    with contextlib.closing(_core.Session()) as core:
        add_plugins(core, plugins)
        description = Description(nodes, core.operator, locate, place)
        bundle = len(nodes) != 1 or any(use.form.shape != use.form.largest for use in uses)
        return Image(core.build(description.tuples, fit(base, "base", 64), bundle))
