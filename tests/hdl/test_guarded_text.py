from gatewright.hdl.sva.guarded_text import first_difference

BANNER = b"/" * 80 + b"\n// a title\n/* and */ /* more */\n" + b"/" * 80 + b"\n"
MODULE = b"module m(input a, output y); assign y = a; endmodule\n"


def test_a_banner_of_slashes_is_passed_over_with_or_without_an_include_guard():
    for old in (BANNER + MODULE, BANNER + b"`ifndef M\n`define M\n" + MODULE + b"`endif\n"):
        assert first_difference(old, old.replace(b"= a", b"= !a"), ()) == ""
