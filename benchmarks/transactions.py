"""Comparing by transaction, on real blocks. Run as `python -m benchmarks.transactions WB2AXIP COMMON_CELLS [BLOCK...]`.

For each block it writes a testbench, runs that under other parameter settings, and proves those equivalent.
"""

import argparse
import tempfile
import time
from pathlib import Path

from msgspec import structs

import gatewright
from gatewright.api.sources import read_design, sealed, with_top
from gatewright.formal.transactions.comparison import compare_transactions
from gatewright.testbench.emit import why_it_fails


def blocks(wb2axip, common_cells):
    """Each block's file, its parameters, its handshakes, and the settings that keep its transfers."""
    skid = [{"OPT_OUTREG": "0"}, {"OPT_PASSTHROUGH": "1"}, {"OPT_LOWPOWER": "1"}, {"OPT_INITIAL": "0"}]
    fifo = ["valid=i_wr ready=!o_full data=i_data", "valid=!o_empty ready=i_rd data=o_data", "ignore=o_fill"]
    return {
        "skidbuffer": (wb2axip / "rtl/skidbuffer.v", {}, [], skid),
        "easyaxil": (wb2axip / "rtl/easyaxil.v", {}, [], [{"OPT_SKIDBUFFER": "1"}, {"OPT_LOWPOWER": "1"}]),
        "sfifo": (wb2axip / "rtl/sfifo.v", {}, fifo, [{"OPT_ASYNC_READ": "0"}, {"OPT_READ_ON_EMPTY": "1"}]),
        "cc_spill_register": (common_cells / "src/cc_spill_register.sv", {}, [], [{"Bypass": "1"}]),
    }


def measure(name, path, parameters, handshakes, settings, arguments):
    design = with_top(read_design(path, [], {}, []), path, name)
    others = [structs.replace(design, parameters=tuple((parameters | setting).items())) for setting in settings]
    if arguments.only != "proofs":
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as out:
            options = {"compare": "transactions", "handshakes": handshakes, "seconds": arguments.timeout}
            written = gatewright.write_testbench(out=out, reference=path, top=name, parameters=parameters, **options)
            source = written.files[0].read_bytes()
        spent = time.monotonic() - started
        failures = [why_it_fails(source, other) for other in others]
        print(f"{name}: {len(source.splitlines())} lines, {written.mutants}, {spent:.1f} s", flush=True)
        print(f"  {failures.count('')} of {len(others)} other settings pass", *filter(None, failures), sep="\n  ")
        print(*(f"  {survivor}" for survivor in written.survivors), sep="\n", flush=True)
    for setting, other in zip(settings, others, strict=True) if arguments.only != "testbenches" else ():
        started = time.monotonic()
        found = compare_transactions(sealed(design), sealed(other), seconds=arguments.timeout, handshakes=handshakes)
        print(f"{name} {setting}: {found.verdict}, {time.monotonic() - started:.1f} s. {found.reason}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wb2axip", type=Path)
    parser.add_argument("common_cells", type=Path)
    parser.add_argument("blocks", nargs="*")
    parser.add_argument("--only", choices=("testbenches", "proofs"))
    parser.add_argument("--timeout", type=float, default=60)
    arguments = parser.parse_args()
    for name, block in blocks(arguments.wb2axip, arguments.common_cells).items():
        if name in arguments.blocks or not arguments.blocks:
            measure(name, *block, arguments)


if __name__ == "__main__":
    main()
