"""Builds the bridge to a CANN operator package: the work of `tilesink-compile --cann`."""

from __future__ import annotations

import argparse
import ast
import json
import math
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

MACHINE = platform.machine()
TBE = Path("op_impl/ai_core/tbe")
LIBRARIES = Path("lib/linux") / MACHINE
HEADERS = (
    "base/registry/op_impl_space_registry_v2.h",
    "graph/any_value.h",
    "platform/platform_infos_def.h",
)
TOOLKIT_LIBRARIES = ("libopp_registry.so", "libmetadef.so", "libplatform.so")
MASK_BITS = 64

# For each attribute type of an ops-info file: our kind, the member of the value's union, and the
# C type of a list's items.
KINDS = {
    "int": ("INT", "integer", ""),
    "float": ("FLOAT", "real", ""),
    "bool": ("BOOL", "boolean", ""),
    "str": ("STRING", "string", ""),
    "type": ("DTYPE", "dtype", ""),
    "tensor": ("TENSOR", "tensor", ""),
    "listInt": ("LIST_INT", "integers", "int64_t"),
    "listFloat": ("LIST_FLOAT", "reals", "float"),
    "listBool": ("LIST_BOOL", "booleans", "bool"),
    "listStr": ("LIST_STRING", "strings", "char *const"),
    "listType": ("LIST_DTYPE", "dtypes", "int32_t"),
    "listListInt": ("LIST_LIST_INT", "lists", "tsink_list_spec"),
    "listListFloat": ("LIST_LIST_FLOAT", "lists", "tsink_list_spec"),
}


class Refusal(Exception):
    """What is missing or wrong, for the user."""


def say(message: str) -> None:
    printable = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)
    print(f"tilesink-compile: {printable}", file=sys.stderr)


@dataclass
class Toolkit:
    includes: list[Path]
    libraries: list[Path]
    platform_folder: Path


def find_toolkit() -> Toolkit:
    if not os.environ.get("ASCEND_HOME_PATH"):
        raise Refusal("ASCEND_HOME_PATH is not set; source the CANN toolkit's set_env.sh")
    home = Path(os.environ["ASCEND_HOME_PATH"]).resolve()
    if not home.is_dir():
        raise Refusal(f"ASCEND_HOME_PATH is {home}, which is no folder")
    roots = [home / f"{MACHINE}-linux", home]
    includes = [root / name for root in roots for name in ("include", "pkg_inc")]
    missing = [name for name in HEADERS if not any((i / name).is_file() for i in includes)]
    libraries = []
    for name in TOOLKIT_LIBRARIES:
        found = [root / "lib64" / name for root in roots if (root / "lib64" / name).is_file()]
        libraries += found[:1]
        missing += [] if found else [f"lib64/{name}"]
    if missing:
        raise Refusal(f"the toolkit at {home} (ASCEND_HOME_PATH) lacks {', '.join(missing)}")
    folders = [root / "data/platform_config" for root in roots]
    return Toolkit(includes, libraries, next(filter(Path.is_dir, folders), folders[0]))


def find_root(given: Path) -> Path:
    """The package that `given` is or lies in."""
    if not given.exists():
        raise Refusal(f"{given}: no such package or library")
    absolute = Path(os.path.abspath(given))
    for folder in (absolute, *absolute.parents, *given.resolve().parents):
        if (folder / TBE).is_dir():
            return folder.resolve()
    raise Refusal(
        f"{given} is not in a CANN operator package, such as the toolkit's opp/built-in or a "
        f"folder of opp/vendors: those have {TBE}"
    )


def find_libraries(root: Path, given: Path) -> list[Path]:
    """In the order of CANN's loader, except that a library that was given comes first."""
    host, tiling = root / TBE / "op_host" / LIBRARIES, root / TBE / "op_tiling"
    tilers = sorted(host.glob("*.so")) + sorted((tiling / LIBRARIES).glob("*rt2.0.so"))
    tilers = tilers or list(tiling.glob("liboptiling.so"))
    if not tilers and not given.is_file():
        raise Refusal(f"no tiling library is in {host} or {tiling / LIBRARIES}")
    found = sorted((root / "op_proto" / LIBRARIES).glob("*rt2.0.so")) + tilers
    found.sort(key=lambda path: path.name.endswith("_legacy.so"))
    return list(dict.fromkeys(path.resolve() for path in [given] * given.is_file() + found))


@dataclass
class Port:
    name: str
    kind: str  # As in package.h.
    value_depend: str


@dataclass
class Attr:
    name: str
    type: str
    default: str | None


@dataclass
class Declaration:
    inputs: list[Port]
    outputs: list[Port]
    attrs: list[Attr]


def read_ports(entry: dict[str, Any], side: str) -> list[Port]:
    ports: list[Port] = []
    while f"{side}{len(ports)}" in entry:
        port = entry[f"{side}{len(ports)}"]
        kind = {"optional": "o", "dynamic": "d"}.get(port.get("paramType"), "r")
        ports.append(Port(str(port["name"]), kind, str(port.get("valueDepend", ""))))
    return ports


def read_declaration(entry: dict[str, Any]) -> Declaration:
    attrs = []
    for name in filter(None, map(str.strip, entry.get("attr", {}).get("list", "").split(","))):
        attr = entry[f"attr_{name}"]
        default = None if attr.get("paramType") == "required" else attr.get("defaultValue")
        attrs.append(Attr(name, str(attr["type"]), None if default is None else str(default)))
    return Declaration(read_ports(entry, "input"), read_ports(entry, "output"), attrs)


def read_declarations(root: Path) -> dict[str, list[Declaration]]:
    """Each operator's declarations, one for each chip that has it."""
    files = sorted((root / TBE / "config").rglob("aic-*ops-info*.json"))
    if not files:
        raise Refusal(f"no aic-SOC-ops-info.json is below {root / TBE / 'config'}")
    declarations: dict[str, list[Declaration]] = {}
    for path in files:
        place = str(path)
        try:
            for op_type, entry in json.loads(path.read_bytes()).items():
                place = f"{path}: {op_type}"
                declarations.setdefault(op_type, []).append(read_declaration(entry))
        except KeyError as key:
            raise Refusal(f"{place}: the key {key} is missing") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise Refusal(f"{place}: not an ops-info file: {error}") from None
    return declarations


def plain(default: str) -> str:
    """A default, whatever its spelling."""
    try:
        return str(Decimal(default).normalize())
    except ArithmeticError:
        text = "".join(default.split())
        return text.lower() if text.lower() in ("true", "false") else text


def check_agreement(versions: list[Declaration]) -> None:
    """One port or attribute in two places, or of two types, would be misread on some chip."""
    seen: dict[str, object] = {}
    for version in versions:
        facts: dict[str, object] = {f"type of {attr.name}": attr.type for attr in version.attrs}
        for side, ports in ("input", version.inputs), ("output", version.outputs):
            facts |= {f"place of {side} {port.name}": i for i, port in enumerate(ports)}
        for what, value in facts.items():
            if seen.setdefault(what, value) != value:
                raise Refusal(f"the ops-info files disagree on the {what}")


def merge(versions: list[Declaration]) -> Declaration:
    """The fullest declaration, with only the demands and defaults that none contradicts."""
    check_agreement(versions)
    fullest = max(versions, key=lambda one: (len(one.attrs), len(one.inputs) + len(one.outputs)))
    for version in versions:
        remaining = iter(attr.name for attr in fullest.attrs)
        if not all(attr.name in remaining for attr in version.attrs):
            raise Refusal("the ops-info files disagree on the order of its attributes")
        for ours, theirs in (fullest.inputs, version.inputs), (fullest.outputs, version.outputs):
            for port, other in zip(ours, theirs):
                port.kind = min(port.kind, other.kind)  # Dynamic, then optional, then required.
                port.value_depend = max(port.value_depend, other.value_depend)
            for port in ours[len(theirs) :]:
                port.kind = min(port.kind, "o")
            ours += [Port(p.name, min(p.kind, "o"), p.value_depend) for p in theirs[len(ours) :]]
    for attr in fullest.attrs:
        named = [
            other for version in versions for other in version.attrs if other.name == attr.name
        ]
        if len({plain(other.default) for other in named if other.default is not None}) > 1:
            attr.default = None
    return fullest


def quoted(text: str | bytes | Path) -> str:
    escaped = (
        chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in os.fsencode(text)
    )
    return f'"{"".join(escaped)}"'


def scalar(attr_type: str, text: str) -> str:
    """A default as C++. Raises ValueError."""
    if attr_type == "str":
        return quoted(text)
    if attr_type == "bool":
        return ("false", "true")[["false", "true"].index(text.strip().lower())]
    if attr_type == "float":
        real = float(text)
        if math.isfinite(real):
            return f"static_cast<float>({real!r})"
        return '__builtin_nanf("")' if math.isnan(real) else f"{'-' * (real < 0)}__builtin_inff()"
    bound = {"int": 1 << 63, "type": 1 << 31}.get(attr_type, 0)
    if not -bound <= int(text) < bound:
        raise ValueError(text)
    return "INT64_MIN" if int(text) == -(1 << 63) else str(int(text))


def list_items(attr_type: str, text: str) -> list[str]:
    if attr_type.startswith("listList") or '"' in text or "'" in text:
        items = ast.literal_eval(text.strip())
        if not isinstance(items, (list, tuple)):  # A set has lost its order.
            raise ValueError(text)
        return [str(item) for item in items]
    return [item.strip() for item in text.strip().strip("[]{}()").split(",") if item.strip()]


class Source:
    """The C++ that defines package.h's `package`."""

    def __init__(self) -> None:
        self.lines = ['#include "package.h"', "namespace bridge {"]

    def array(self, item_type: str, items: list[str]) -> str:
        if not items:
            return "nullptr"
        name = f"array{len(self.lines)}"
        self.lines.append(f"const {item_type} {name}[] = {{{', '.join(items)}}};")
        return name

    def strings(self, texts: list[str] | list[Path]) -> str:
        return self.array("char *const", [quoted(text) for text in texts] + ["nullptr"])

    def value(self, attr_type: str, text: str) -> tuple[int, str]:
        """A default's count and expression."""
        if not attr_type.startswith("list"):
            return 0, scalar(attr_type, text)
        inner = attr_type[4].lower() + attr_type[5:]
        values = [self.value(inner, item) for item in list_items(attr_type, text)]
        items = [f"{{{v}, {count}}}" if inner.startswith("list") else v for count, v in values]
        return len(items), self.array(KINDS[attr_type][2], items)

    def attr(self, attr: Attr) -> tuple[str, bool]:
        """Its tsink_attr_spec, and whether a node must give it: so it must without a default."""
        if attr.type not in KINDS:
            raise Refusal(f"no context can hold its attribute {attr.name}, a {attr.type}")
        kind, member, _ = KINDS[attr.type]
        start = f"{quoted(attr.name)}, TSINK_ATTR_{kind}"
        try:
            if attr.default is not None:
                count, value = self.value(attr.type, attr.default)
                return f"{{{start}, {count}, {{.{member} = {value}}}}}", False
        except (ValueError, SyntaxError, TypeError):
            pass
        return f"{{{start}, 0, {{}}}}", True

    def declaration(self, op_type: str, declared: Declaration) -> str:
        attrs = [self.attr(attr) for attr in declared.attrs]
        sides = declared.inputs, declared.outputs
        fields = [
            quoted(op_type),
            *(self.strings([port.name for port in ports]) for ports in sides),
            *(quoted("".join(port.kind for port in ports)) for ports in sides),
            *(
                mask([port.value_depend == need for port in declared.inputs], "value inputs")
                for need in ("required", "optional")
            ),
            self.array("tsink_attr_spec", [spec for spec, _ in attrs]),
            str(len(attrs)),
            mask([required for _, required in attrs], "attributes without a default"),
        ]
        return f"{{{', '.join(fields)}}}"


def mask(bits: list[bool], what: str) -> str:
    if any(bits[MASK_BITS:]):
        raise Refusal(f"it has {what} beyond the first {MASK_BITS}")
    return f"{sum(bit << i for i, bit in enumerate(bits))}U"


def package_source(given: Path, toolkit: Toolkit) -> str:
    root = find_root(given)
    source = Source()
    libraries = source.strings(find_libraries(root, given))
    declarations = []
    for op_type, versions in sorted(read_declarations(root).items()):
        try:
            declarations.append(source.declaration(op_type, merge(versions)))
        except Refusal as reason:
            say(f"{op_type} is left out: {reason}")
    fields = [
        source.array("declaration", [*declarations, "{}"]),
        libraries,
        str(given.is_file()).lower(),
        quoted(toolkit.platform_folder),
        quoted(toolkit.libraries[0].with_name("libruntime.so")),
    ]
    return "\n".join(
        [*source.lines, f"const package_files package = {{{', '.join(fields)}}};", "}\n"]
    )


def run_compiler(*command: str | Path) -> None:
    # The toolkit's headers print notes on every build.
    compiled = subprocess.run(command, stderr=subprocess.PIPE)
    if compiled.returncode != 0:
        sys.stderr.buffer.write(compiled.stderr)
        raise Refusal("the bridge does not build against this toolkit")


def build(options: argparse.Namespace) -> None:
    toolkit = find_toolkit()
    source = package_source(options.package, toolkit)
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    compiler += ["-std=c++17", "-O2", "-fPIC", "-pthread", "-fvisibility=hidden"]
    compiler += ["-D_GLIBCXX_USE_CXX11_ABI=0", *shlex.split(os.environ.get("CXXFLAGS", ""))]
    includes = [f"-I{folder}" for folder in [options.bridge, *options.includes]]
    includes += [f"-isystem{folder}" for folder in toolkit.includes]
    # Unlike a run path, an RPATH also serves the toolkit's own libraries and the package's.
    linker = ["-z", "nodelete", "--no-as-needed", "--disable-new-dtags"]
    linker += [f"-rpath={folder}" for folder in {path.parent for path in toolkit.libraries}]
    if not options.output.parent.is_dir():
        raise Refusal(f"{options.output}: there is no folder {options.output.parent}")
    with tempfile.TemporaryDirectory(dir=options.output.parent) as work:
        plugin, runtime, generated = (Path(work, name) for name in ("cann.so", "rt.so", "a.cpp"))
        stand_in = f"{options.bridge}/stand_in.cpp"
        run_compiler(
            *compiler, "-shared", "-s", "-Wl,-soname,libruntime.so", stand_in, "-o", runtime
        )
        file = runtime.read_bytes()
        generated.write_text(
            f"{source}const std::string_view bridge::stand_in_file({quoted(file)}, {len(file)});\n"
        )
        link = [word for flag in linker for word in ("-Xlinker", flag)]
        link += [*map(str, toolkit.libraries), "-ldl", "-o", str(plugin)]
        run_compiler(
            *compiler, *includes, "-shared", f"{options.bridge}/bridge.cpp", generated, *link
        )
        # Only loading shows what the package's libraries lack.
        trial = subprocess.run(
            [options.command, "operators", "--plugin", str(plugin)], capture_output=True
        )
        if trial.returncode != 0:
            cause = os.fsdecode(trial.stderr).strip().rpartition(f"{plugin}: ")[2]
            raise Refusal(f"{options.package} does not load: {cause or 'its libraries crash'}")
        plugin.replace(options.output)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridge", required=True, help="the folder of bridge.cpp")
    parser.add_argument("--command", required=True, help="the tilesink command")
    parser.add_argument("-I", dest="includes", action="append", default=[])
    parser.add_argument("package", type=Path)
    parser.add_argument("output", type=Path)
    try:
        build(parser.parse_args())
    except (Refusal, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
