import re

import pytest

import gatewright
from gatewright.tools import InputError
from tests.streams import ONE, TWO, apb, axi_lite, manager, wishbone


@pytest.fixture
def equiv(tmp_path):
    def compared(reference, candidate, compare="transactions", **options):
        (tmp_path / "a.sv").write_text(reference)
        (tmp_path / "b.sv").write_text(candidate)
        return gatewright.equiv(tmp_path / "a.sv", tmp_path / "b.sv", top="block", compare=compare, **options)

    return compared


@pytest.mark.parametrize(
    ("reference", "candidate"),
    [
        (ONE, TWO),
        (apb("1"), apb("waited")),
        (wishbone("wb_ack_o"), wishbone("0")),
        (manager("apb"), manager("apb").replace("paddr = held", "paddr = psel ? held : 0")),
    ],
    ids=["stream", "apb", "wishbone", "manager"],
)
def test_latency_is_free(equiv, reference, candidate):
    found = equiv(reference, candidate)
    assert found.verdict == "equivalent", found.feedback
    assert "by transaction" in found.feedback


@pytest.mark.parametrize(("step", "verdict"), [("8'd1", "equivalent"), ("8'd1 + out_clk", "different")])
def test_an_input_that_only_has_a_clocks_name_is_no_second_clock(equiv, step, verdict):
    ports = "out_data);\n"
    reference = ONE.replace(ports, "out_data, input out_clk);\n", 1)
    candidate = TWO.replace(f"{ports}  wire valid", "out_data, input out_clk);\n  wire valid").replace("8'd1", step)
    found = equiv(reference, candidate)
    assert found.verdict == verdict, found.feedback


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("data + 8'd1", "data == 8'h5a ? data : data + 8'd1", "has the wrong `out_data`"),
        ("in_ready = !full || out_ready", "in_ready = 0", "stalls for ever"),
        ("data + 8'd1, out_valid, out_ready, out_data);", "data + 8'd1, late, out_ready, out_data);"
         " assign out_valid = late && out_ready;", "out_valid"),
    ],
    ids=["data", "stall", "valid waits for ready"],
)  # fmt: skip
def test_a_wrong_transfer_or_a_broken_protocol_differs(equiv, old, new, said):
    found = equiv(ONE, TWO.replace(old, new))
    assert found.verdict == "different", found.feedback
    assert said in found.feedback.splitlines()[0]


@pytest.mark.parametrize(
    ("protocol", "old", "new", "said"),
    [
        ("apb", "penable && pready", "penable", "is not held until its answer"),
        ("apb", "answered = penable && pready", "answered = psel && pready", "out_valid|is not held"),
        ("wishbone", "answered = wb_ack_i", "answered = wb_ack_i && state == WAIT", "never makes|stalls"),
        ("pipelined", "wb_adr_o = held", "wb_adr_o = ~held", "wrong `wb_adr_o`"),
    ],
    ids=["no wait states", "ready in setup", "an answer at once", "address"],
)
def test_a_manager_that_breaks_its_bus_differs(equiv, protocol, old, new, said):
    found = equiv(manager(protocol), manager(protocol).replace(old, new))
    assert found.verdict == "different" and re.search(said, found.feedback.splitlines()[0]), found.feedback


def test_an_output_in_no_handshake_is_compared_in_each_cycle(equiv):
    def with_busy(value):
        return ONE.replace("out_data);", f"out_data, output busy); assign busy = {value};")

    found = equiv(with_busy("in_valid"), with_busy("0"))
    assert found.verdict == "different" and "ignore=busy" in found.feedback


def test_a_difference_in_timing_names_the_option(equiv):
    found = equiv(ONE, TWO, compare="cycles")
    assert found.verdict == "different" and "--compare transactions" in found.feedback


def test_other_handshakes_are_named(equiv):
    one, two = (text.replace("valid", "go").replace("ready", "ok") for text in (ONE, ONE.replace("8'd1", "8'd2")))
    with pytest.raises(InputError, match="No handshake was found"):
        equiv(one, two)
    named = ["valid=in_go ready=in_ok data=in_data", "valid=out_go ready=out_ok data=out_data"]
    assert equiv(one, two, handshakes=named).verdict == "different"


def test_an_assumption_may_mention_outputs(equiv):
    overwrites = ONE.replace("if (in_ready) begin", "if (in_ready || in_valid) begin")
    assert equiv(ONE, overwrites, compare="cycles").verdict == "different"
    assert equiv(ONE, overwrites, compare="cycles", assume=["in_ready || !in_valid"]).verdict == "equivalent"
    with pytest.raises(InputError, match="cannot mention `out_data`"):
        equiv(ONE, TWO, assume=["out_data < 5"])


def with_port(text, port, code=""):
    return text.replace("out_data);", f"out_data, {port}); {code}", 1)


@pytest.mark.parametrize(("data", "flag"), [("out_data", "out_dropped"), ("result", "irq")])
def test_a_pulse_between_transfers_is_no_payload_whatever_its_name(equiv, data, flag):
    def dropping(pulse):
        text = with_port(ONE, f"output reg {flag}", f"always @(posedge clk) {flag} <= {pulse};")
        return text.replace("full <= in_valid", "full <= in_valid && in_data != 0").replace("out_data", data)

    found = equiv(dropping("!rst && in_valid && in_ready && in_data == 0"), dropping("0"))
    assert found.verdict == "different" and f"out_valid/out_ready ({data})" in found.feedback, found.feedback


def test_an_input_that_acts_between_transfers_is_no_payload(equiv):
    def flushed(when):
        return with_port(ONE, "input in_flush").replace("if (rst)", f"if (rst || {when})")

    stalled = (
        "reg stalled, was; always @(posedge clk) begin stalled <= !rst && in_valid && !in_ready; was <= in_flush; end"
    )
    deaf = flushed("in_flush && !(stalled && !was)").replace("input in_flush);", f"input in_flush); {stalled}")
    found = equiv(flushed("in_flush"), deaf)
    assert found.verdict != "equivalent" and "in_flush free in each cycle" in found.feedback, found.feedback


def test_wishbone_strobes_outside_a_cycle_unless_the_reference_answers_them(equiv):
    lax = wishbone("0")
    strict = lax.replace("wb_stb_i &&", "wb_cyc_i && wb_stb_i &&")
    assert equiv(strict, lax).verdict == "different"
    found = equiv(lax, strict)
    assert found.verdict == "equivalent" and "no strobe outside one" in found.feedback, found.feedback
    stray = strict.replace("output reg wb_ack_o", "output wb_ack_o").replace("wb_ack_o <=", "ack <=")
    stray = stray.replace("reg [3:0] a;", "reg [3:0] a; reg ack; assign wb_ack_o = ack || !wb_cyc_i;")
    assert "answers no request" in equiv(strict, stray).feedback


def test_an_output_that_settles_is_compared_when_idle(equiv):
    def with_gpio(ready, value):
        return apb(ready).replace("pready);", f"pready, output [3:0] gpio); assign gpio = {value};", 1)

    reference, slower = with_gpio("1", "a"), with_gpio("waited", "a")
    found = equiv(reference, slower)
    assert found.verdict == "unknown" and "idle=gpio" in found.feedback
    assert equiv(reference, slower, handshakes=["idle=gpio"]).verdict == "equivalent"
    for named in ([], ["idle=gpio"]):
        assert "`gpio` does not settle" in equiv(reference, with_gpio("waited", "b"), handshakes=named).feedback


def test_a_word_with_two_addresses_races_a_write_to_either(equiv):
    assert equiv(axi_lite(), axi_lite(slow=True).replace("a <= wdata", "a <= ~wdata")).verdict == "different"
