import pytest

import gatewright
from benchmarks.fuzz.__main__ import run_trial
from gatewright import hdl
from gatewright.formal.properties import prove
from gatewright.hdl import Design
from gatewright.hdl.sva.refusals import UnsupportedError
from gatewright.testing.witness_tables import explained

PRELUDE = """package sizes; localparam TOP = 2; property small_enough(x); x <= TOP; endproperty endpackage
checker stays(sig, event ck = $inferred_clock); assert property (@ck sig |=> sig); endchecker
module top(input clk, clk2, a, b, input [3:0] d);
  localparam TOP = 3;
  reg [1:0] n = 0; reg [3:0] d1 = 0, d2 = 0; reg a1 = 0, seen = 0, half = 0, other = 0;
  always @(posedge clk) begin n <= n + 1; d1 <= d; d2 <= d1; a1 <= a; seen <= seen | a; half <= !half; end
  always @(posedge clk2) other <= seen;
  default clocking @(posedge clk); endclocking
"""
# Each row: declarations, and then statements, each with its verdict. `P` asserts a property, and `C` covers one.
ROWS = {
    "names are bound where they are declared": (
        "let big(x) = x > TOP - 1;",
        {"P sizes::small_enough(n)": "refuted", "P big(n) |=> n == 0": "proved"},
    ),
    "sampling": (
        "",
        {
            "P @(posedge half) !n[0]": "proved",
            "P @(posedge half) n[0]": "refuted",
            "P $past(d, 1, a) == $past(d)": "refuted",
            "P n == 0 && !seen |-> $stable(seen)": "proved",
            "P disable iff (n == 3) n != 2": "proved",
            "P disable iff ($sampled(n == 3)) n != 2": "refuted",
        },
    ),
    "a pulse on a gated clock": ("wire gated = clk & !half;", {"P @(posedge gated) n != 2": "refuted"}),
    "two clocks": (
        "",
        {
            "P a |=> @(posedge clk2) other": "refuted",
            "P a |=> @(posedge clk2) 1 ##1 other": "proved",
            "P a ##1 @(posedge clk2) 1 |=> other": "proved",
            "P (a ##1 @(posedge clk2) 1) |=> $changed(half)": "proved",
            "P (@(posedge clk) a ##1 @(posedge clk2) 1) |=> $changed(half)": "proved",
            "P a ##1 @(posedge clk2) 1 |=> $changed(half)": "refuted",
            "P a ##1 (@(posedge clk2) 1) ##1 1 |-> $changed(half)": "proved",
            "P seen ##0 @(posedge clk2) 1 |=> other": "proved",
            "P n == 0 ##1 @(posedge clk2) 1 |=> n == 1": "refuted",
        },
    ),
    "sequences": (
        "sequence rise; !a ##1 a; endsequence",
        {
            "P n == 0 ##0 (n == 3) [->2] |=> n == 0": "proved",
            "P n == 0 ##0 (n == 3) [=1] |=> n == 0": "refuted",
            "P n == 0 ##1 a [*0] ##1 b |-> n == 1": "proved",
            "P first_match(n == 0 ##[1:$] n[0]) |-> n == 1": "proved",
            "P n == 0 ##[1:$] n[0] |-> n == 1": "refuted",
            "P n == 0 |-> (n == 1 ##1 n == 2) within 1 [*3]": "proved",
            "P n == 0 |-> (n == 1 ##1 n == 2) within 1 [*2]": "refuted",
            "P rise.triggered |-> !a1": "proved",
            "P rise.triggered |-> a1": "refuted",
        },
    ),
    "liveness": (
        "assume property (s_eventually b);",
        {
            "P s_eventually n == 3": "proved",
            "P s_eventually a": "refuted",
            "P a |-> strong(##[1:$] b)": "proved",
            "P !seen |-> !seen until_with a": "proved",
            "P !seen s_until a": "refuted",
            "P a |=> always seen": "proved",
            "P s_eventually always n == 0": "refuted",
            "P if (a) nexttime a1 else s_nexttime !a1": "proved",
        },
    ),
    "local variables": (
        """property late(k); logic [3:0] v; (a, v = d) |-> ##k d2 == v; endproperty
        property counts; logic [1:0] c = 0; n == 0 ##0 (1, c++) [*1:$] |=> n == c; endproperty""",
        {"P late(2)": "proved", "P late(1)": "refuted", "P counts": "proved"},
    ),
    "expressions": (
        """typedef struct packed {logic [2:0] high; logic low;} pair; pair p; assign p = d;
        wire [0:3] up = d; wire [3:0] m [2]; assign m[0] = d, m[1] = ~d;
        function automatic [3:0] flip(input [3:0] x); for (int i = 0; i < 4; i++) flip[3 - i] = x[i]; endfunction""",
        {
            "P p.high == d[3:1] && up[n] == d[3 - n] && up[1+:2] == d[2-:2] && m[a] == (a ? ~d : d)": "proved",
            "P flip(d) == {d[0], d[1], d[2], d[3]} && (d inside {[4:7], 4'b11??}) == d[2]": "proved",
            "P ($signed(d) < 0) == d[3] && ($signed(d) >>> 3 == -1) == d[3]": "proved",
            "P flip(d) == d": "refuted",
        },
    ),
    "covers": ("", {"C a ##1 b [*2]": "covered", "C a ##1 !a1": "unreachable", "C n > 3 |-> a": "unreachable"}),
    "procedural code": (
        "",
        {
            "always @(posedge clk) if (a) assert property (##1 a1);": "proved",
            "always @(posedge clk) if (a) ; else assert property (##1 a1);": "refuted",
            "initial assert property (n == 0);": "proved",
            "initial assert (n == 1);": "refuted",
            "always @* if (a1 && !seen) assert (0);": "proved",
            "always @* if (a1 && !seen) assert (b);": "vacuous",
            "always @(posedge clk) if ($initstate) assert (n == 0);": "proved",
        },
    ),
    "loops": (
        "",
        {
            f"always @(posedge clk) for (int i = 0; i < 4; i++) {inner};": truth
            for inner, truth in {
                "assert property (disable iff (b) d[i] |=> d1[i])": "proved",
                "assert property (d[i] |=> d1[i % 3])": "refuted",
                "if (d[i]) assert property (##1 d1[i] && $past(d[i]))": "proved",
                "for (int j = i + 1; j < 4; j++) assert property (n == i |-> n != j)": "proved",
                "for (int j = i; j < 4; j++) if (j == 3) assert property (n == i |-> n != j)": "refuted",
            }.items()
        },
    ),
    "free values": (
        "(* anyconst *) reg [1:0] k; (* anyseq *) wire [1:0] s; wire [1:0] j = $anyconst;",
        {"P ##1 $stable({k, j})": "proved", "P ##1 $stable(s)": "refuted", "P k != 2 || j != 1": "refuted"},
    ),
    "an assumption about power-up": (
        "reg [2:0] m; always @(posedge clk) m <= m == 5 ? 0 : m + 1; initial assume (m < 2);",
        {"P m < 6": "proved", "P n == 0 && $past(n) == 0 |-> m == 0": "refuted", "P m == 0 |=> m == 1": "proved"},
    ),
    "an assumption about the time before the first tick": (
        "assume property ($stable(d)); always @(posedge clk) assume ($stable(b) && a != $past(a));",
        {"P ##2 d2 == d": "proved", "P ##1 a1 != a": "proved", "P d != 5 || !b": "refuted"},
    ),
    "a clock that is assumed to toggle": (
        "reg last; always @($global_clock) last <= clk; always @* assume (clk != last);",
        {
            "always @($global_clock) if ($past(n, 2) < 3) assert (n == $past(n, 2) + 1);": "proved",
            "P n != 3": "refuted",
        },
    ),
    "the global clock": (
        "reg ran = 0; always @($global_clock) ran <= 1;",
        {
            "always @($global_clock) if (ran && !$rose(clk)) assert ($stable(n));": "proved",
            "always @($global_clock) if (ran) assert ($stable(n));": "refuted",
        },
    ),
}


def statement(text):
    verb = {"P ": "assert", "C ": "cover"}.get(text[:2])
    return f"{verb} property ({text[2:]});" if verb else text


def results(body):
    return prove(hdl.seal(Design.of(f"{PRELUDE}{body}\nendmodule\n", "top"))).results


@pytest.mark.parametrize("name", ROWS)
def test_each_property_gets_its_own_verdict(name):
    declarations, wanted = ROWS[name]
    found = results("\n".join([declarations, *map(statement, wanted)]))
    assert dict(zip(wanted, (result.reason or result.truth for result in found), strict=True)) == wanted
    assert all(bool(result.witness) == (result.truth in ("refuted", "covered")) for result in found)


@pytest.mark.parametrize(("signal", "truth"), [("seen", "proved"), ("a1", "refuted")])
def test_a_checker_takes_its_clock_from_where_it_is_used(signal, truth):
    assert [result.truth for result in results(f"stays rule({signal});")] == [truth]


@pytest.mark.parametrize(
    "loop",
    [
        "for (k = 0; k < 4; k++) assert property (d[k]);",
        "for (int i = 0; i < 4; i++) begin if (a) break; assert property (d[i]); end",
        "for (int i = 0; i < 4; i++) begin i++; assert property (d[i]); end",
        "for (int i = 0; i < n; i++) assert property (d[i]);",
        "for (int i = 0; i < 0; i++) assert property (d[i]);",
        "for (int i = 0; i < 4; i++) cover property (d[i]);",
    ],
)
def test_a_loop_that_cannot_be_unrolled_is_refused(loop):
    (result,) = results(f"int k; always @(posedge clk) {loop}")
    assert result.truth == "unknown"
    assert "loop" in result.reason


def test_an_unsupported_property_leaves_the_others_their_verdicts():
    statements = {
        "assert property (accept_on(a) b);": "unknown",
        "assert property ($countbits(d, '0, '1) == 4 && $countbits({d, 1'bx}, 1'bx, 1'bz) == 1);": "proved",
        "assert property ($countbits(d, '0) < 4);": "refuted",
        "always @(posedge clk) assert (\n$countbits(d, '1) < 5);": "unknown",
        "always @(posedge clk) assert (n <= 3);": "proved",
        "always @* assert ($past(a));": "unknown",
        "assert property (@(posedge half iff a) b);": "unknown",
        "final assert (a);": "unknown",
        "function f(input x); assert (x); return x; endfunction": "unknown",
        "cover property (n == 2);": "covered",
    }
    assert sorted((own.assertion.line, own.truth) for own in results("\n".join(statements))) == [
        (PRELUDE.count("\n") + 1 + place + (place > 3), truth) for place, truth in enumerate(statements.values())
    ]


def test_no_witness_stands_without_an_unsupported_assumption():
    found = results(
        "assume property (accept_on(b) a);\nassert property (a);\nassert property (a |=> a1); cover property (!a);"
    )
    assert [result.truth for result in found] == ["unknown", "unknown", "proved", "unknown"]
    assert "refuted without the assumption" in found[1].reason


@pytest.mark.parametrize(
    "statement",
    [
        "always @* assume ($countbits(d, '1) == 1);",
        "int k = 0; always @(posedge clk) assert ($countbits(k++, '1) < 40);",
        "reg r; always @(posedge clk) begin r <= $countbits(d, '1); assert (r); end",
    ],
)
def test_what_the_other_properties_may_depend_on_is_not_left_out(statement):
    with pytest.raises(UnsupportedError, match="countbits"):
        results(f"{statement}\nassert property (n <= 3);")


def test_a_failure_at_power_up_says_what_is_x(tmp_path):
    text = "module top(input clk, output reg q); always @(posedge clk) q <= 1; assert property (@(posedge clk) q); endmodule"
    (tmp_path / "top.sv").write_text(text)
    assert "`q` is X at power-up" in explained(gatewright.prove(tmp_path / "top.sv", out=tmp_path / "out").tasks[0])


def test_a_failure_of_liveness_is_a_loop():
    (result,) = results("assert property (s_eventually a);")
    assert set(result.witness.inputs["clk"][result.loop :]) == {"0", "1"}


@pytest.mark.parametrize("number", range(2, 5))
def test_the_fuzzer_finds_no_fault(number):
    trial = run_trial("properties", 0, number, verilator=False)
    assert (trial.fault, trial.outcome) == ("", "9 properties decided"), trial.files


def test_an_always_star_check_is_seen_to_apply_at_power_up():
    text = """module top(input clk); reg [1:0] n = 0; always @(posedge clk) if (n < 3) n <= n + 1;
      always @* assert (n != 0);
      always @(*) begin cover (n == 0); end
    endmodule"""
    found = prove(hdl.seal(Design.of(text, "top")))
    assert [result.truth.name for result in found.results] == ["REFUTED", "COVERED"]
