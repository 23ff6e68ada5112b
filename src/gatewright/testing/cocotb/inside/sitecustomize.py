# mypy: ignore-errors
# ruff: noqa: E402 (the first calls shorten, or save, the imports)
"""Python loads this in every process of a cocotb check, the simulator included."""

import gatewright_startup

gatewright_startup.answer_if_config()
gatewright_startup.use_installed_bytecode()

import contextlib
import os
import random
import time


def _fix_seeds(seed):
    """cocotb seeds only the simulator's Python, and some tests seed again from the clock."""
    reseed = random.seed

    def fixed(a=None, version=2):
        from_clock = isinstance(a, int | float) and abs(a - time.time()) < 5
        reseed(seed if a is None or from_clock else a, version)

    random.seed = fixed
    fixed()


def _restore_prerelease():
    """What the development builds of cocotb 2.0 did, and the release does not."""
    import ctypes

    from cocotb.clock import Clock
    from cocotb.handle import LogicArrayObject, LogicObject
    from cocotb.types import Logic, LogicArray
    from cocotb.utils import get_sim_steps

    # A one-bit signal's value was an array too.
    for name in ("integer", "signed_integer", "binstr", "to_unsigned", "to_signed", "__getitem__", "__len__"):
        setattr(Logic, name, property(lambda bit, name=name: getattr(LogicArray([bit]), name)))
    Logic.__bool__ = LogicArray.__bool__ = lambda value: "1" in str(value)

    # A period of an odd number of steps would fail any design that does not happen to set a finer timescale.
    begin = Clock.__init__

    def clock(self, signal, period, unit="step", *rest, units=None, **named):
        steps = get_sim_steps(period, units or unit)
        begin(self, signal, steps, "step", *rest, **{"period_high": steps // 2, **named})

    Clock.__init__ = clock

    # Nets had a type of their own, by which tests find the inputs to clear.
    def kind(signal):
        vpi, vpi_type, vpi_net = ctypes.CDLL(None), 1, 36
        vpi.vpi_handle_by_name.restype = ctypes.c_void_p
        handle = vpi.vpi_handle_by_name(signal._path.encode(), None)
        return "GPI_NET" if handle and vpi.vpi_get(vpi_type, ctypes.c_void_p(handle)) == vpi_net else "GPI_REGISTER"

    LogicObject._type = LogicArrayObject._type = property(kind)


def _first_difference(operator, left, right):
    """pytest cuts long sequences short, so that two which differ further on look the same."""
    if operator != "==" or type(left) not in (list, tuple, bytes, bytearray) or type(right) is not type(left):
        return None
    place = next((index for index, (ours, theirs) in enumerate(zip(left, right)) if ours != theirs), None)  # noqa: B905
    if left == right or max(len(left), len(right)) <= 6:
        return None
    where = "One begins with the other"
    if place is not None:
        where = f"At index {place}: {left[place]!r:.80} != {right[place]!r:.80}"
    return f"{len(left)} items == {len(right)} items. {where}".replace("%", "%%")


def _explain_comparisons():
    from _pytest.assertion import util

    def explain(operator, left, right):
        with contextlib.suppress(Exception):  # items that cannot be compared must not hide the failure
            return _first_difference(operator, left, right)

    util._reprcompare = explain


_fix_seeds(int(os.environ.get("GATEWRIGHT_SEED", 0)))
if os.environ.get("GATEWRIGHT_PRERELEASE"):
    if os.environ.get("COCOTB_TOPLEVEL"):
        _restore_prerelease()
    else:
        from cocotb_tools import runner

        # A macro could be defined as None.
        runner._as_sv_literal = lambda value, literal=runner._as_sv_literal: literal(1 if value is None else value)
if os.environ.get("GATEWRIGHT_EXCHANGE"):
    import gatewright_mutants  # noqa: F401
if os.environ.get("COCOTB_RESULTS_FILE"):
    with contextlib.suppress(ImportError):  # a user's own environment may have no pytest
        _explain_comparisons()
