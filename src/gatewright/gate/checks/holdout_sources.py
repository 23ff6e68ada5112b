"""The changed designs and testbenches that `holdout` runs."""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ... import hdl
from ...hdl import RESERVED, Design, Direction, Source
from ...hdl.modelling.semantics import targets, tidied, wire_name
from ...hdl.parsing import Node, nodes
from ...netlist.frontend import LENIENT, complaint
from ...sim import Waves, escaped
from ...tools import Limits, program, run, scratch

Places = dict[str, set[tuple[int, int]]]
"""By port, some of its digits: the step, and the place in the value's text."""
_MAX_TAPE_STEPS = 100_000
_SKIPPED = re.compile(rb"(?s)(//|/\*)\s*(?:synopsys|synthesis|pragma)\s+translate_off.*?translate_on(?:[ \t]*\*/)?")


def _changed(design: Design, changes: dict[str, set[tuple[int, int, bytes]]]) -> Design:
    return design.with_files({path: hdl.splice(design.files[path], sorted(each)) for path, each in changes.items()})


def reseeded(bench: Design, seed: int) -> Design:
    """Icarus has no option for a seed. So numbers are drawn and thrown away first, and seeded ones are scrambled."""
    parsed = hdl.parse(bench)
    changes: dict[str, set[tuple[int, int, bytes]]] = defaultdict(set)
    for call in nodes(parsed.root, Kind.InvocationExpression):
        is_seeded = (
            str(call.left).split()[-1:] in (["$random"], ["$urandom"]) and call.arguments and call.arguments.parameters
        )
        if is_seeded and (span := parsed.span(call)):
            mask = random.Random(seed).getrandbits(31)
            changes[span[0].path] |= {(span[1], span[1], b"("), (span[2], span[2], b" ^ %d)" % mask)}
    top = bench.top or next(iter(hdl.roots(bench)), "")
    for module in nodes(parsed.root, Kind.ModuleDeclaration):
        if module.header.name.valueText == top and (span := parsed.span(module.header.semi)):
            draw = f" integer {RESERVED}draw; initial repeat ({1 + seed % 50_021}) {RESERVED}draw = $random ^ $urandom;"
            changes[span[0].path].add((span[2], span[2], draw.encode()))
    return _changed(bench, changes)


def powered_up(design: Design, seed: int) -> Design:
    """A sealed design whose registers with no initial value start as all 0s (seed 0), all 1s (-1), or at random."""
    body, parsed, changes = hdl.elaborate(design).tops[0].body, hdl.parse(design), defaultdict(set)
    blocks = nodes(body, ast.SymbolKind.ProceduralBlock)

    def written(block: Node) -> list[Node]:
        return [name for each in nodes(block.body, ast.ExpressionKind.Assignment) for name in targets(each)]

    seen = {
        wire_name(name.symbol) for block in blocks if block.procedureKind.name == "Initial" for name in written(block)
    }
    for block in blocks:
        span = parsed.span(block.syntax) if block.syntax else None
        if not span or not any(each.edge.value for each in nodes(block.body, ast.TimingControlKind.SignalEvent)):
            continue
        for symbol in (name.symbol for name in written(block)):
            is_local = span[1] <= symbol.location.offset < span[2] and parsed.source(symbol.location) == span[0]
            if wire_name(symbol) in seen or is_local or symbol.kind != ast.SymbolKind.Variable or symbol.initializer:
                continue
            seen.add(wire_name(symbol))
            if symbol.type.isFourState and (statement := _deposit(symbol, seed)):
                changes[span[0].path].add((span[1], span[1], f"initial {statement} ".encode()))
    return _changed(design, changes)


def _deposit(symbol: Node, seed: int) -> str:
    name, element, loops = escaped(symbol.name), symbol.type.canonicalType, ""
    value = random.Random(f"{seed} {symbol.name}").getrandbits(32) if seed > 0 else seed & 0xFFFFFFFF
    if element.isUnpackedArray and element.hasFixedRange:
        index = f"{RESERVED}index"
        loops = f"for (int {index} = $low({name}); {index} <= $high({name}); {index}++) "
        name, element = f"{name}[{index}]", element.elementType.canonicalType
    # In braces, so that an enum takes it with no cast.
    return f"{loops}{{{name}}} = {{{element.bitWidth // 32 + 1}{{32'h{value:x}}}}};" if element.isIntegral else ""


def for_synthesis(design: Design, bench: Design | None) -> Design | str:
    """Sealed as a synthesiser reads it, with SYNTHESIS defined and no translate_off regions. Or else why not."""
    files = {
        path: _SKIPPED.sub(lambda found: re.sub(rb"\S", b" ", found[0]), data) for path, data in design.files.items()
    }
    sealed = hdl.seal(structs.replace(design.with_files(files), defines=(*design.defines, ("SYNTHESIS", "1"))), bench)
    faults = sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed)
    return sealed if isinstance(sealed, Design) and not faults else faults[0].message


def synthesised(design: Design, seconds: float) -> list[Design] | str:
    """Yosys's netlist as Verilog, with whatever is undefined set to 0, and to 1. Or else why there is none.

    That goes for its registers at power-up too, since gates spread an X further than the source does.
    """
    if not re.fullmatch(r"[\w$]+", design.top):
        return f"Yosys cannot be given the module name `{design.top}`."
    files = {f"{index}.sv": data for index, data in enumerate(tidied(design, _tests_for_x(design)))}
    script = f"read_slang {LENIENT} --no-proc --ignore-assertions --ignore-timing --top {design.top} {' '.join(files)}"
    script += "; proc -noopt; flatten; design -save read"
    for level in ("zero", "one"):
        script += f"; design -load read; setundef -{level}; opt -nodffe -nosdff; opt_clean -purge; splitnets"
        script += f"; write_verilog -noattr {level}.v"
    with scratch({each.path: each.data for each in design.data} | files) as folder:
        outcome = run([program("yosys"), "-Q", "-T", "-p", script], folder, limits=Limits(seconds=seconds))
        if not outcome.ok:
            return "Yosys ran out of time." if outcome.stopped else complaint(outcome.out + outcome.err, design)
        levels = {0: (folder / "zero.v").read_bytes(), -1: (folder / "one.v").read_bytes()}
    return list(dict.fromkeys(powered_up(Design.of(text, design.top), seed) for seed, text in levels.items()))


def _tests_for_x(design: Design) -> Iterator[tuple[Node, str]]:
    """Each with the answer that it has in hardware, where nothing is X or Z."""
    root = hdl.parse(design).root
    for each in nodes(root, Kind.CaseEqualityExpression, Kind.CaseInequalityExpression):
        if any(
            re.fullmatch(r"(?i)\d*\s*'(s?[bodh]\s*\w*)?[xz]\w*", str(side).strip()) for side in (each.left, each.right)
        ):
            yield each, f"1'b{int(each.kind == Kind.CaseInequalityExpression)}"
    yield from (
        (each, "1'b0") for each in nodes(root, Kind.InvocationExpression) if str(each.left).strip() == "$isunknown"
    )


def tape(design: Design, waves: Waves) -> Design | None:
    """A stand-in for a design that ignores its inputs, and plays back recorded outputs at their times."""
    face = hdl.interface(design)
    if (
        not face
        or len(waves) > _MAX_TAPE_STEPS
        or any(each.unpacked or each.direction == Direction.INOUT for each in face.ports)
    ):
        return None
    columns = {**waves.inputs, **waves.outputs}
    ports = ", ".join(
        f"{'input' if port.direction == Direction.INPUT else 'output reg'} {'signed' * port.signed} "
        f"[{len(columns[port.name][0]) - 1}:0] {escaped(port.name)}"
        for port in face.ports
        if port.name in columns
    )
    parameters = "".join(f"parameter {escaped(name)} = 0; " for name in face.parameters)
    outputs = ", ".join(map(escaped, waves.outputs))
    steps, before = [], 0
    for row, group in itertools.groupby(
        zip(waves.times, *waves.outputs.values(), strict=False), lambda each: "".join(each[1:])
    ):
        time = next(group)[0]
        steps.append(f"{f'#(64{chr(39)}d{time - before}) ' * (time > before)}{{{outputs}}} <= {len(row)}'b{row};")
        before = time
    text = "\n".join(
        [
            "`timescale 1ps/1ps",
            f"module {escaped(face.top)}({ports}); {parameters}",
            "initial begin",
            *steps,
            "end",
            "endmodule",
            "",
        ]
    )
    packages = tuple(each for each in design.sources if b"endpackage" in each.data and b"endmodule" not in each.data)
    return Design((*packages, Source(f"{RESERVED}tape.sv", text.encode())), face.top) if outputs else None


def suspect_unknowns(waves: Waves, start: int) -> Places:
    """The X and Z digits that a design could have avoided: those after its reset, or, with none, after power-up."""
    found: Places = defaultdict(set)
    for name, column in waves.outputs.items():
        wanted = waves.expected.get(name)
        for place, digits in enumerate(map("".join, zip(*column, strict=True))):
            first = start or (len(digits) - len(digits.lstrip("xz"))) % len(digits)
            for match in re.compile("[xz]").finditer(digits, first):
                if not wanted or wanted[match.start()][place] in "01":
                    found[name].add((match.start(), place))
    return dict(found)


def resolved(waves: Waves, places: Places, unknown: str, floating: str) -> Waves:
    """The waves with other digits for the X and the Z in these places."""
    outputs = {name: list(column) for name, column in waves.outputs.items()}
    for name, digits in places.items():
        for step, place in digits:
            value = outputs[name][step]
            outputs[name][step] = value[:place] + (unknown if value[place] == "x" else floating) + value[place + 1 :]
    return structs.replace(waves, outputs=outputs)
