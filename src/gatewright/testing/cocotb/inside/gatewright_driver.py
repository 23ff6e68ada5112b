# mypy: ignore-errors
"""Builds a design and runs test modules on it, with the runner of cocotb 1.9 or 2."""

import json
import os
import sys

try:
    from cocotb_tools.runner import get_runner
except ImportError:
    from cocotb.runner import get_runner

simulator, top, modules, build = json.loads(sys.argv[1])
runner = get_runner(simulator)
runner.build(hdl_toplevel=top, build_dir="gatewright.build", timescale=("1ns", "1ps"), **build)
runner.test(hdl_toplevel=top, hdl_toplevel_lang="verilog", test_module=modules, test_dir=os.curdir)
