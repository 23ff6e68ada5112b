"""The words that SystemVerilog reserves, and that Verilog-2005 source may use as names."""

import re
from collections.abc import Collection

_WORDS = """
accept_on alias always_comb always_ff always_latch assert assume before bind bins binsof bit break byte chandle checker
class clocking const constraint context continue cover covergroup coverpoint cross dist do endchecker endclass
endclocking endgroup endinterface endpackage endprogram endproperty endsequence enum eventually expect export extends
extern final first_match foreach forkjoin global iff ignore_bins illegal_bins implements implies import inside int
interconnect interface intersect join_any join_none let local logic longint matches modport nettype new nexttime null
package packed priority program property protected pure rand randc randcase randsequence ref reject_on restrict return
s_always s_eventually s_nexttime s_until s_until_with sequence shortint shortreal soft solve static string strong struct
super sync_accept_on sync_reject_on tagged this throughout timeprecision timeunit type typedef union unique unique0
until until_with untyped var virtual void wait_order weak wildcard with within
"""
SYSTEMVERILOG_KEYWORDS = frozenset(_WORDS.split())
BEGIN_VERILOG_2005, END_VERILOG_2005 = '`begin_keywords "1364-2005"\n', "`end_keywords\n"
_TOKEN = re.compile(rb'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\\\S+|[`$\']?[\w$]+', re.DOTALL)


def with_names_escaped(data: bytes, names: Collection[str]) -> bytes:
    """Verilog-2005 source with these names as escaped identifiers, which every tool takes for the same names."""
    wanted = {name.encode() for name in names}
    return _TOKEN.sub(lambda token: b"\\%b " % token[0] if token[0] in wanted else token[0], data)
