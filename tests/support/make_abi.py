"""Writes the Python view of the engine's C headers. `make abi` runs this, and a test fails if that is due."""

import json
import re

from nbgpu.toolchain import zig
from tests.support.helpers import ROOT

NATIVE = ROOT / "nbgpu/engine/native"
# For each C file: Python's name for each struct, with C's; each enum, with its first member; and loose constants.
EXPORTS = {
    "runtime.c": (
        dict(Region="Region", Local="Local", FiberContext="Context", Thread="Thread", FaultRecord="Fault", Progress="Progress", Control="Control",
             PrintHeader="PrintHeader", LaunchDescriptor="Launch", Tally="Tally", Services="Services", Block="Block",
             ChildRequest="ChildRequest", ChildRecord="Child", Children="Children"),
        dict(RegionId="REGION_NONE", FaultKind="FAULT_READ", WarpOperation="__NBGPU_SHUFFLE", MatrixOperation="__NBGPU_MEET",
             MatrixFormat="__NBGPU_F16"),
        ["MOST_THREADS", "MOST_FAULTS", "SITE_BITS", "LABEL_REGISTERS"],
    ),
    "lanes/lanes.c": (dict(Failure="Failure", Parked="Parked", Team="Team", AccessSite="Site", Batch="Batch"), dict(AddressForm="ROWS"), ["BUFFERS", "TRAILS", "BATCH_BYTES"]),
    "observers/checker.c": (
        dict(ObserverHeader="Header", CheckerRecord="Finding", Mark="Mark", Marks="Marks"),
        dict(AccessFlag="READ", NoteKind="NOTE_MARK", Trait="READ_ONLY", CheckerProblem="RACE", Hint="HINT_BARRIER_FLAG"),
        ["ALIGNMENT_SHIFT", "ORIGIN_SHIFT", "MOST_ORIGINS", "PAGE_BYTES"],
    ),
    "observers/profiler.c": (
        dict(ObserverHeader="Header", RequestSample="Sample", SiteCounts="Counts", Touch="Touch", Sectors="Sectors", Reach="Reach",
             ProfilerResults="Results"), {}, []
    ),
    "observers/meter.c": (
        dict(ObserverHeader="Header", Sectors="Sectors", PieceCounts="PieceCounts", AccessCounts="AccessCounts", SectorUse="Use", MeterResults="Results"),
        {}, ["NUMBER_SHIFT", "COMBINES", "STRATA", "CACHES", "SMALLEST_CACHE", "CACHE_STEP_SHIFT"],
    ),
    "observers/tracer.c": (
        dict(ObserverHeader="Header", Course="Course", TraceEvent="Event", TracerResults="Results"), dict(EventKind="EVENT_ENTER"),
        ["NOTE_FIELD_BITS", "MOST_PASSES", "LARGEST_VARIABLE", "MOST_CONSTANTS"],
    ),
    "observers/origins.c": (
        dict(ObserverHeader="Header", Course="Course", OriginSource="Source", OriginResults="Results"), dict(LabelTask="LABEL_READ"), []
    ),
}  # fmt: skip
SCALARS = {
    "char": "c_char",
    "u8": "c_uint8",
    "unsigned short": "c_uint16",
    "u32": "c_uint32",
    "u64": "c_uint64",
    "i64": "c_int64",
}
NATURAL_ORDER = ["c_char", "c_int64", "c_uint8", "c_uint16", "c_uint32", "c_uint64"]
NOTICE = "Written by `make abi` from the C in engine/native/, which explains each part. Do not edit."


def declarations(file):
    """The fields of each struct, and the members of each enum."""
    command = ["clang", "--target=x86_64-linux-gnu", "-std=gnu17", "-w", "-fsyntax-only", "-Xclang", "-ast-dump=json"]
    nodes = json.loads(zig.check([*command, NATIVE / file]))["inner"]
    structs, enums = {}, []
    for node, following in zip(nodes, [*nodes[1:], {}], strict=True):
        if node["kind"] == "RecordDecl" and node.get("completeDefinition"):
            fields = [
                (field.get("name"), field["type"]["qualType"])
                for field in node.get("inner", ())
                if field["kind"] == "FieldDecl"
            ]
            structs[node.get("name") or following.get("name")] = fields
        elif node["kind"] == "EnumDecl":
            enums.append(members := {})
            value = -1
            for member in node["inner"]:
                if member["kind"] == "EnumConstantDecl":
                    members[member["name"]] = value = stated_value(member, value + 1)
    return structs, enums


def stated_value(node, otherwise):
    while node["kind"] != "ConstantExpr":
        if not (inner := [child for child in node.get("inner", ()) if "Comment" not in child["kind"]]):
            return otherwise
        node = inner[0]
    return int(node["value"])


def field_type(spelling, names):
    """As ctypes has it. A pointer is a number: it is seldom one of this process's."""
    element, sizes = re.fullmatch(r"(.*?)((?:\[\d*\])*)", spelling).groups()
    base = "c_uint64" if "*" in element else SCALARS.get(element) or names[element]
    return " * ".join([base, *(size or "0" for size in reversed(re.findall(r"\[(\d*)\]", sizes)))])


def struct_text(name, fields, names):
    types = {field: field_type(spelling, names) for field, spelling in fields}
    rows = [
        f"class {name}(Structure):",
        "    _fields_ = (",
        *(f'        ("{field}", {ctype}),' for field, ctype in types.items()),
    ]
    return "\n".join([*rows, "    )"])


def enum_text(name, members):
    """The prefix of the first two is left off those that have it."""
    prefix = re.match(r"(\w*_|)\w* \1", " ".join(members))[1]
    return "\n".join(
        [
            f"class {name}(IntEnum):",
            *(f"    {member.removeprefix(prefix)} = {value}" for member, value in members.items()),
        ]
    )


def module_text(doc, parts):
    body = "\n\n\n".join(parts)
    imports = [f"from ctypes import {', '.join(['Structure', *(name for name in NATURAL_ORDER if name in body)])}"]
    imports += ["from enum import IntEnum"] * ("IntEnum" in body)
    return (
        f'"""{doc}\n\n{NOTICE}\n"""\n\n' + "\n".join(imports) + "\n\n" + "\n" * body.startswith("class") + body + "\n"
    )


def generate():
    """The text of each file."""
    constants, parts = [], {}
    for file, (wanted_structs, wanted_enums, wanted_constants) in EXPORTS.items():
        structs, enums = declarations(file)
        names = {theirs: ours for ours, theirs in wanted_structs.items()}
        constants += [f"{name} = {members[name]}" for name in wanted_constants for members in enums if name in members]
        for name, first in wanted_enums.items():
            parts[name] = enum_text(name, next(members for members in enums if first in members))
        parts.update({ours: struct_text(ours, structs[theirs], names) for ours, theirs in wanted_structs.items()})
    return {
        ROOT / "nbgpu/engine/abi.py": module_text(
            "The structs and numbers that Python shares with the C runtime.", ["\n".join(constants), *parts.values()]
        ),
        ROOT / "nbgpu/backends/cpu/worker/abi.py": module_text(
            "What the worker, which imports nothing else of nbgpu, needs of the ABI.",
            [parts["Region"], parts["LaunchDescriptor"]],
        ),
    }


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text, "utf-8")
