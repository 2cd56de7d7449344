"""Random types for generated kernels, with ways to give an object its value and to boil it down to a number."""

from dataclasses import dataclass, field

SCALARS = ["unsigned", "int", "short", "unsigned char", "signed char", "unsigned long", "float", "bool"]
VECTORS = {"uint2": ("unsigned", "xy"), "int4": ("int", "xyzw"), "float2": ("float", "xy"), "uchar4": ("unsigned char", "xyzw")}  # fmt: skip


@dataclass
class Record:
    name: str
    fields: list = field(default_factory=list)
    """The name, the type and the array's length, or 0."""
    base: "Record | None" = None
    has_constructor: bool = False
    sets_itself: bool = True
    """Declared with no initialiser, it has no field without a value."""

    def __str__(self):
        return self.name


def converted(type, value):
    """An unsigned value as `type`, small enough to be exact as a float."""
    return f"({type})({value} % 1000u)" if type == "float" else f"({type})({value})"


def digest(type, place, length=0):
    if length:
        return "(" + " + ".join(f"{digest(type, f'{place}[{n}]')} * {2 * n + 3}u" for n in range(length)) + ")"
    if isinstance(type, Record):
        return f"digest_{type.name}({place})"
    if type in VECTORS:
        parts = (f"(unsigned){place}.{axis} * {2 * n + 1}u" for n, axis in enumerate(VECTORS[type][1]))
        return "(" + " + ".join(parts) + ")"
    return f"(unsigned){place}"


class Types:
    """The records of one source. `value` gives an unsigned expression."""

    def __init__(self, random, is_cxx):
        self.random, self.is_cxx, self.records, self.text = random, is_cxx, [], ""
        for number in range(4):
            self.text += self._record(f"R{number}")

    def pick(self):
        return self.random.choice(self.random.choice([SCALARS, list(VECTORS), *[self.records or SCALARS] * 2]))

    def _literal(self):
        return f"{self.random.randrange(1, 99)}u"

    def _record(self, name):
        chance, record, rows = self.random.random, Record(name), []
        if self.is_cxx and self.records and chance() < 0.25:
            record.base = self.random.choice(self.records)
            record.sets_itself = record.base.sets_itself
        record.has_constructor = self.is_cxx and chance() < 0.45
        steps = [f"{record.base}{{}}"] if record.base else []
        for number in range(self.random.randint(1, 3)):
            member, type, length = f"{name.lower()}_{number}", self.pick(), self.random.choice([0, 0, 0, 2])
            default = ""
            if self.is_cxx and chance() < 0.4:
                source = self.random.choice([self._literal, self._literal, lambda: "bias"])
                default = f" = {self.initialiser(type, length, source)}"
            elif record.has_constructor:
                value = self.initialiser(type, length, lambda: f"(seed + {self._literal()})")
                steps.append(member + (value if value.startswith("{") else f"({value})"))
            else:
                record.sets_itself &= isinstance(type, Record) and type.sets_itself
            record.fields.append((member, type, length))
            rows.append(f"{type} {member}{f'[{length}]' * bool(length)}{default};")
        if record.has_constructor:
            record.sets_itself, count = True, f"{name.lower()}_count"
            record.fields.append((count, "unsigned", 0))
            rows += [f"unsigned {count};", f"__device__ {name}(unsigned seed = 5) : {', '.join([*steps, f'{count}(seed)'])} {{}}"]  # fmt: skip
            if chance() < 0.5:
                rows.append(f"__device__ {name}(const {name}& other) : {name}(other.{count} * 3 + 1) {{}}")
            if chance() < 0.5:
                rows.append(f"__device__ {name}& operator=(const {name}& other) {{ {count} += other.{count}; return *this; }}")  # fmt: skip
        self.records.append(record)
        parts = [digest(type, f"r.{member}", length) for member, type, length in record.fields]
        parts += [digest(record.base, "r")] if record.base else []
        total = " + ".join(f"{part} * {2 * n + 5}u" for n, part in enumerate(parts))
        body = "\n    ".join(rows)
        if not self.is_cxx:
            return (
                f"typedef struct {{\n    {body}\n}} {name};\nunsigned digest_{name}({name} r) {{ return {total}; }}\n"
            )
        head = f"struct {name}{f' : {record.base}' if record.base else ''}"
        return f"{head} {{\n    {body}\n}};\n__device__ unsigned digest_{name}(const {name}& r) {{ return {total}; }}\n"

    def _parts(self, type, length):
        """What a list in braces fills. Nothing, if it is no aggregate."""
        if length:
            return [(type, 0)] * length
        if type in SCALARS or (isinstance(type, Record) and type.has_constructor):
            return []
        if isinstance(type, Record):
            return [(type.base, 0)] * bool(type.base) + [(member, count) for _, member, count in type.fields]
        return [(VECTORS[type][0], 0)] * len(VECTORS[type][1])

    def _leaves(self, type, length):
        parts = self._parts(type, length)
        if not parts or (not self.is_cxx and not length and str(type) in VECTORS):  # OpenCL's vectors are scalars.
            return [type]
        return [leaf for part in parts for leaf in self._leaves(*part)]

    def initialiser(self, type, length, value):
        """Whole or cut short, with all its braces or with the inner ones left out."""
        parts, pick = self._parts(type, length), self.random.choice
        if not parts:
            if type in SCALARS:
                return converted(type, value())
            return pick([f"{type}({value()})", f"{{{value()}}}", "{}", f"{type}()"])
        if not length and str(type) in VECTORS and (not self.is_cxx or self.random.random() < 0.3):
            listed = ", ".join(
                converted(part, value()) for part, _ in parts[: pick([len(parts), self.is_cxx * 4 or 1])]
            )
            return f"make_{type}({listed})" if self.is_cxx else f"({type})({listed})"
        if self.random.random() < 0.3:
            leaves = self._leaves(type, length)[: self.random.randint(1, 5)]
            texts = [f"{leaf}({value()})" if isinstance(leaf, Record) else self.initialiser(leaf, 0, value) for leaf in leaves]  # fmt: skip
        else:
            texts = [
                self.initialiser(*part, value) for part in parts[: self.random.randint(not self.is_cxx, len(parts))]
            ]
        return f"{{{', '.join(texts)}}}"
