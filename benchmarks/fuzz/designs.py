"""Random designs over the admitted language, each with a twin that has a few edits.

An edit may or may not change behaviour. The fuzzer need not know which, since simulators are the judge.
"""

# ruff: noqa: E501 (lines of Verilog)
import re

INPUTS = "input clk, clk2, rst, input [3:0] a, input signed [4:0] b, input [1:0] c"
WIDTH = 6
_CHOICE = re.compile("«([^«»¦]*)¦([^«»¦]*)»")
_OPERATORS = ["+", "-", "&", "|", "^", "~^", "<<", ">>", ">>>", "==", "!=", "===", "!==", "&&", "||"]
_COMMUTATIVE = ["+", "&", "|", "^", "~^", "==", "!=", "===", "&&", "||"]


def either(original, edited):
    """A place where the twin may differ."""
    return f"«{original}¦{edited}»"


class Generator:
    """With `two_state`, no X or Z can arise and nothing races, so Verilator can judge what Icarus refuses."""

    def __init__(self, draw, top="top", two_state=False):
        self.draw, self.top, self.two_state = draw, top, two_state
        self.names, self.units, self.used = ["a", "b"], [], []
        self._has_delays = not two_state and draw.random() < 0.1
        kinds = [self.register] * 4 + [self.logic, self.wire, self.counter, self.function, self.task, self.memory]
        kinds += [self.generate, self.instance, self.structure, self.state_machine, self.integers, self.gates]
        kinds += [
            self.instance_array,
            self.union,
            self.side_effect,
            self.loop,
            self.temporary,
            self.bit_counts,
            self.table,
        ]
        if two_state:
            kinds += [self.sets, self.streams, self.patterns, self.interface, self.jumps] * 2
        else:
            kinds += [self.latch, self.tri_state, self.derived_clock, self.event_list]
        self.body, self.outputs = [], []
        for number in range(draw.randint(2, 6)):
            kind, name = draw.choice(kinds), f"s{number}"
            self.used.append(kind.__name__)
            self.body.append(kind(name))
            self.names.append(name)
            self.outputs.append(name)

    def twins(self):
        """The design's text, and its twin's."""
        outputs = ", ".join(f"output [{WIDTH - 1}:0] y{number}" for number in range(len(self.outputs)))
        wiring = [f"assign y{number} = {name};" for number, name in enumerate(self.outputs)]
        text = "\n".join([*self.units, f"module {self.top}({INPUTS}, {outputs});", *self.body, *wiring, "endmodule\n"])
        places = text.count("«")
        return _render(text, set()), _render(
            text, set(self.draw.sample(range(places), min(places, self.pick(1, 1, 2))))
        )

    def pick(self, *options):
        return self.draw.choice(options)

    def constant(self):
        value = self.draw.randrange(16)
        return either(f"4'd{value}", self.pick(f"4'h{value:x}", f"4'd{value ^ 1}"))

    def expression(self, depth=2, names=None):
        names = names or self.names
        name, other = self.pick(*names), self.pick(*names)
        if not depth:
            options = [name] * 4 + [f"{name}[1:0]", f"{name}[c]", self.constant(), "-3'sd2", f"{name}[c[0] +: 2]"]
            return self.pick(*options, *([] if self.two_state or self.draw.random() < 0.8 else ["4'b1x0z"]))
        x, y, z = (self.expression(self.draw.randrange(depth), names) for _ in range(3))
        operator, swapped = self.pick(*_OPERATORS), self.pick(*_COMMUTATIVE)
        unary = self.pick("~", "-", "!", "&", "|", "^", "~^", "$signed", "$unsigned", "4'", "5'")
        # Where a constant decides an order test, Icarus and Yosys each fold some even of X. So that is not generated.
        return self.pick(
            f"({x} {operator} {y})",
            f"({x} {either(operator, self.pick(*_OPERATORS))} {y})",
            either(f"({name} {swapped} {other})", f"({other} {swapped} {name})"),
            f"({unary}({x}))",
            f"({x} ? {y} : {z})",
            either(f"(c[0] ? {name} : {other})", f"(!c[0] ? {other} : {name})"),
            f"{{{x}, {y}}}",
            f"{{2{{{x}}}}}",
            self.pick(
                f"({name} * {other})",
                f"({name}[1:0] * c)",
                f"({name} {self.pick('/', '%')} {'3' if self.two_state else other})",
            ),
            either(f"({name} < {other})", self.pick(f"({other} > {name})", f"({name} <= {other})")),
        )

    def statement(self, target, operator, depth=2, names=None):
        def inner():
            return self.statement(target, operator, self.draw.randrange(depth), names)

        if not depth:
            part = self.pick("", "", "", "[2:1]", "[c]")
            delay = "#1 " if self._has_delays and operator == "<=" else ""
            return f"{target}{part} {operator} {delay}{self.expression(2, names)};"
        subject, kind = f"{self.pick(*(names or self.names))}[1:0]", self.pick("case", "casez", "casex")
        label = "2'b10" if kind == "case" else either("2'b1?", "2'b10, 2'b11")
        return self.pick(
            lambda: f"begin if ({self.expression(1, names)}) {inner()} else {inner()} end",
            lambda: f"begin {inner()} if ({self.expression(1, names)}) {inner()} end",
            lambda: f"{kind} ({subject}) 2'b01: {inner()} {label}: {inner()} default: {inner()} endcase",
        )()

    def storage(self, name, kind="logic [4:0]"):
        has_value = self.two_state or self.draw.random() < 0.25
        return f"{kind} {name}{f' = {self.constant()}' if has_value else ''};"

    def clocked(self, name, body, reset_value=None):
        """On either edge of either clock, with a synchronous reset, an asynchronous one or none."""
        edge = self.pick("posedge clk", "posedge clk", "negedge clk", "posedge clk2")
        reset = self.pick("", "", " or posedge rst", None)
        guard = "" if reset is None else f"if (rst) {name} <= {reset_value or self.constant()}; else "
        events = either(edge + reset, edge) if reset else edge
        return f"{self.pick('always', 'always_ff')} @({events}) {guard}{body}"

    def register(self, name):
        declared = self.storage(name, self.pick("reg [3:0]", "logic signed [4:0]", "logic [5:0]", "bit [3:0]"))
        return f"{declared}\n{self.clocked(name, self.statement(name, '<=', names=[*self.names, name]))}"

    def counter(self, name):
        """Its top bits move only after hundreds of steps."""
        last = self.draw.randrange(40, 250)
        wrap = either(f"{name}n == {last}", self.pick(f"{name}n == {last + 1}", f"!({name}n != {last})"))
        count = f"{name}n <= {wrap} ? 8'd0 : {name}n + 8'd1;"
        return f"{self.storage(f'{name}n', 'reg [7:0]')} wire [4:0] {name} = {name}n[7:3];\n{self.clocked(f'{name}n', count)}"

    def logic(self, name):
        head = self.pick("always @*", "always_comb")
        return f"logic [5:0] {name};\n{head} begin {name} = a; {self.statement(name, '=')} end"

    def wire(self, name):
        delay = "#1 " if self._has_delays else ""
        return f"{self.pick('wire', 'tri', 'wire signed')} [4:0] {name}; assign {delay}{name} = {self.expression(3)};"

    def event_list(self, name):
        return (
            f"reg [4:0] {name};\nalways @({either('a or b or c', 'a or c')}) {name} = {self.expression(2, ['a', 'b'])};"
        )

    def latch(self, name):
        head = self.pick("always @*", "always_latch")
        return (
            f"logic [4:0] {name};\n{head} if ({either('c[0]', 'c[0] == 1')}) {name} = {self.expression(1, ['a', 'b'])};"
        )

    def tri_state(self, name):
        first = f"assign {name} = c[0] ? {self.expression(1)} : {either(chr(39) + 'z', chr(39) + 'x')};"
        return f"wire [4:0] {name};\n{first}\nassign {name} = c[1] ? {self.pick(*self.names)} : 5'bzzzzz;"

    def derived_clock(self, name):
        divider = f"reg {name}d = 0; always @(posedge clk) {name}d <= !{name}d;"
        clock = f"wire {name}k; assign {either('', '#1 ')}{name}k = {self.pick(f'{name}d', 'clk')};"
        return f"{divider} {clock}\nreg [4:0] {name}; always @(posedge {name}k) {name} <= {self.expression(1, ['a', 'b'])};"

    def function(self, name):
        lifetime, local = self.pick("", "automatic"), ["p", "q"]
        start = "t = p;" if self.two_state else either("t = p;", "if (p[0]) t = p;")
        argument = self.pick("input [3:0] p", "input bit [3:0] p", "input int p")
        return (
            f"function {lifetime} [4:0] {name}f({argument}, input signed [4:0] q, input [1:0] c); reg [4:0] t;\n"
            f"begin {start} {self.statement('t', '=', 1, local)} {name}f = t ^ {self.expression(1, local)}; end endfunction\n"
            f"wire [4:0] {name} = {name}f({self.expression(1)}, {self.expression(0)}, c);"
        )

    def task(self, name):
        return (
            f"task {self.pick('', 'automatic')} {name}t(input [3:0] p, input [1:0] c, output [4:0] o);\n"
            f"begin o = p; {self.statement('o', '=', 1, ['p'])} end endtask {self.storage(name)}\n"
            f"always @(posedge clk) begin : {name}b reg [4:0] r; {name}t({self.expression(1)}, c, r); {name} <= r; end"
        )

    def memory(self, name):
        low, high = (0, 7) if self.two_state else self.pick((0, 7), (1, 5), (0, 4))
        element = self.pick("reg [4:0]", "reg [4:0]", "bit [4:0]")
        has_values = self.two_state or self.draw.random() < 0.3
        start = f"initial for (int i = {low}; i <= {high}; i++) {name}m[i] = i;" if has_values else ""
        bounds, read = either(f"{low}:{high}", f"{high}:{low}"), f"{name}m[{self.pick(*self.names)}[2:0]]"
        write = f"{name}m[a[2:0]]{self.pick('', '[3:1]')} <= {self.expression(1)};"
        return f"{element} {name}m [{bounds}]; {start}\nalways @(posedge clk) if (c[0]) {write}\nwire [4:0] {name} = {read};"

    def table(self, name):
        contents = either("20'h3a5c7", "20'h3a5c6")
        return f"localparam [19:0] {name}T = {contents}; wire [4:0] {name} = {name}T[{self.pick(*self.names)}[1:0] * 5 +: 5];"

    def generate(self, name):
        source = self.pick(*self.names)
        return (
            f"wire [3:0] {name}; localparam {name}P = {either(2, 3)};\n"
            f"for (genvar g = 0; g < 4; g++) begin : {name}g if (g < {name}P) begin : low reg r = 0;\n"
            f"always @(posedge clk) r <= {self.expression(1)}; assign {name}[g] = r; end\n"
            f"else begin : high assign {name}[g] = {source}[3 - g]; end end"
        )

    def instance(self, name):
        module, local = f"{self.top}_{name}", ["i", "K"]
        self.units.append(
            f"module {module} #(parameter W = 4, parameter [3:0] K = 1)(input clk, clk2, rst, input [1:0] c,\n"
            f"input {self.pick('', 'signed', 'bit')} [W-1:0] i, output logic [4:0] o{' = 0' if self.two_state else ''});\n"
            f"{self.clocked('o', self.statement('o', '<=', 1, [*local, 'o']))}\nendmodule"
        )
        values = f".W({either(5, 4)}), .K({self.constant()})"
        # Icarus does not widen a connection's operands to the port, as the standard and Verilator do. The zero does it.
        connection = f"5'sd0 | {self.expression(1)}"
        return f"wire [4:0] {name}; {module} #({values}) {name}u(.i({connection}), .o({name}), .*);"

    def structure(self, name):
        package = f"{self.top}_{name}p"
        self.units.append(
            f"package {package}; typedef struct packed {{ logic [1:0] hi; logic signed [2:0] lo; }} pair_t; endpackage"
        )
        return (
            f"{package}::pair_t {name}v; assign {name}v = {self.expression(1)};\n"
            f"wire [4:0] {name} = {either(f'{name}v.lo', f'{name}v[2:0]')} + $signed({name}v.hi);"
        )

    def state_machine(self, name):
        idle, busy, done = (f"{name}{state}" for state in ("IDLE", "BUSY", "DONE"))
        codes = either(f"{idle}, {busy}, {done}", f"{idle} = 1, {busy} = 2, {done} = 4")
        moves = (
            f"case ({name}s) {idle}: if ({self.expression(1)}) {name}s <= {busy}; {busy}: if (c[1]) {name}s <= {done};"
            f" default: {name}s <= {idle}; endcase"
        )
        start = f" = {idle}" if self.two_state else ""
        return (
            f"typedef enum logic [2:0] {{ {codes} }} {name}_t; {name}_t {name}s{start};\n"
            f"{self.clocked(f'{name}s', moves, idle)}\nwire [3:0] {name} = {{{name}s == {busy}, {name}s == {done}}};"
        )

    def integers(self, name):
        kind, source = self.pick("int", "byte", "shortint"), self.pick(*self.names)
        cast = either(f"{kind}'({source})", source)
        update = f"{name}i {self.pick('+=', '^=', '|=', '-=')} {self.expression(1)};"
        return self.pick(
            f"wire [5:0] {name} = {cast} {self.pick('+', '^', '|')} a;",
            f"{kind} {name}i; logic [5:0] {name};\n"
            f"always @* begin {name}i = {self.expression(1)}; {update} {name} = {name}i ^ a; end",
        )

    def gates(self, name):
        choices = [
            "and",
            "nand",
            "or",
            "nor",
            "xor",
            "xnor",
            *([] if self.two_state else ["bufif1", "bufif0", "notif1"]),
        ]
        x, y = self.pick(*self.names), self.pick(*self.names)
        gates = (
            f"{either(self.pick(*choices), 'xor')} ({name}[{bit}], {x}[{bit}], {y}[3 - {bit}]);" for bit in range(3)
        )
        return f"wire [3:0] {name}; {' '.join(gates)} {self.pick('not', 'buf')} ({name}[3], {x}[3]);"

    def loop(self, name):
        source, last = self.pick(*self.names), either(4, 3)
        step = f"{name} = {name} {self.pick('+', '^', '-')} ({source}[i] << i);"
        loop = self.pick(
            f"for (i = 0; i < {last}; i = i + 1) {step}",
            f"i = 0; while (i < {last}) begin {step} i++; end",
            f"i = 0; repeat ({last}) begin {step} i += 1; end",
        )
        return f"logic [4:0] {name};\nalways_comb begin : {name}b integer i; {name} = a; {loop} end"

    def temporary(self, name):
        """A static variable of a clocked block, which is a register wherever it is read first."""
        update = self.statement("t", "=", 1, [*self.names, "t"])
        start = " = 3" if self.two_state else ""
        return (
            f"{self.storage(name)}\n"
            f"always @(posedge clk) begin : {name}b static reg [4:0] t{start}; if (rst) t = 1; {update} {name} <= t; end"
        )

    def instance_array(self, name):
        module = f"{self.top}_{name}"
        self.units.append(f"module {module} #(K = 1)(input [1:0] i, output [1:0] o); assign o = i + K; endmodule")
        source = f"{self.pick(*self.names)}[3:0]"
        return self.pick(
            f"wire [3:0] {name}; {module} #({either(1, 3)}) {name}u [1:0] ({source}, {name});",
            f"wire [3:0] {name}; {module} {name}u (c, {name}[1:0]); defparam {name}u.K = {either(2, 6)};\n"
            f"assign {name}[3:2] = {name}u.{either('i', 'o')};",
        )

    def union(self, name):
        return (
            f"union packed {{ logic [3:0] whole; logic [1:0][1:0] halves; }} {name}v; assign {name}v = {self.expression(1)};\n"
            f"wire [3:0] {name} = {{{name}v.whole[1:0], {either(f'{name}v.halves[1]', f'{name}v.whole[3:2]')}}};"
        )

    def side_effect(self, name):
        call = f"{name}f(c[1])"
        use = f"{name}r = {self.pick(call, f'c[0] && {call}', f'c[0] ? {call} : 0')};"
        return (
            f"reg [3:0] {name}; reg {name}r; function {name}f(input x); begin {name} = {name} + 1; {name}f = x; end endfunction\n"
            f"always @* begin {name} = a; {either(f'{name}r = {call};', use)} end"
        )

    def bit_counts(self, name):
        source = self.pick(*self.names)
        call = either(f"$onehot({source})", f"($countones({source}) == 1)")
        return f"wire [4:0] {name} = {{{call}, $onehot0({source}), $isunknown({source})}} + $countones({source});"

    def sets(self, name):
        source = self.pick(*self.names)
        return (
            f"logic [4:0] {name}; always_comb case ({source}[3:0]) inside [1:{either(5, 6)}]: {name} = a;\n"
            f"4'b1?1?: {name} = {source}[3:0] inside {{10, [14:15]}}; default: {name} = a ==? 4'b?10?; endcase"
        )

    def streams(self, name):
        stream = either("{<<{a}}", self.pick("{a[0], a[1], a[2], a[3]}", "{<<2{a}}", "{>>{a}}"))
        return f"logic [3:0] {name}; assign {name} = {stream};"

    def patterns(self, name):
        x, y = self.expression(1), self.expression(1)
        return (
            f"struct {{ logic [4:0] p; logic [2:0] q; }} {name}r; logic [4:0] {name}m [4];\n"
            f"assign {name}r = '{{p: 5'({x}), q: 3'({y})}}; assign {name}m = '{{1: {name}r.p, default: 5'({name}r.q)}};\n"
            f"wire [4:0] {name} = {name}m[{either('c', '~c')}];"
        )

    def interface(self, name):
        bus, sink = f"{self.top}_{name}i", f"{self.top}_{name}"
        self.units.append(
            f"interface {bus}; logic [4:0] data; modport in(input data); endinterface\n"
            f"module {sink}({bus}.in port, output [4:0] o); assign o = port.data + {self.constant()}; endmodule"
        )
        return f"wire [4:0] {name}; {bus} {name}b(); assign {name}b.data = {self.expression(1)}; {sink} {name}u({name}b, {name});"

    def jumps(self, name):
        return (
            f"function automatic [4:0] {name}f(input [3:0] v); logic [4:0] n = 0; if (v == 3) return 17;\n"
            f"foreach (v[i]) begin if (v[i]) {either('break', 'continue')}; n++; end return n; endfunction\n"
            f"wire [4:0] {name} = {name}f({self.expression(1)});"
        )


def _render(text, edited):
    numbers = iter(range(text.count("«")))
    while "«" in text:
        text = _CHOICE.sub(lambda choice: choice[2 if next(numbers) in edited else 1], text)
    return text
