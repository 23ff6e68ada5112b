"""The bit-parallel simulator's inner loop, compiled for this processor: it evaluates multiplexers on 512 lanes."""

import ctypes
import functools
import threading
from collections.abc import Callable

LANES = 512
BYTES = LANES // 8
_compiling = threading.Lock()

# In each step: spread the shared bits and copy the varied ones into their slots, run that step's operations, and
# copy out the watched slots. An operation is five byte offsets: result, select, high, low, and a mask for low.
_SOURCE = """
define void @run(ptr noalias %slots, ptr %bounds, i64 %steps, ptr %shared, i64 %nshared,
                 ptr %varied, i64 %nvaried, ptr %watched, i64 %nwatched) {
entry:
  %shared.slots = getelementptr VECTOR, ptr %slots, i64 2
  %varied.slots = getelementptr VECTOR, ptr %shared.slots, i64 %nshared
  %watched.slots = getelementptr i8, ptr %varied.slots, i64 %nvaried
  br label %step
step:
  %t = phi i64 [0, %entry], [%t.next, %finish]
  %row = mul i64 %t, %nshared
  br label %spread
spread:
  %i = phi i64 [0, %step], [%i.next, %spread.one]
  %spreading = icmp ult i64 %i, %nshared
  br i1 %spreading, label %spread.one, label %start
spread.one:
  %at = add i64 %row, %i
  %bit.at = getelementptr i8, ptr %shared, i64 %at
  %bit = load i8, ptr %bit.at
  %which = zext i8 %bit to i64
  %constant.at = getelementptr VECTOR, ptr %slots, i64 %which
  %constant = load VECTOR, ptr %constant.at, align 64
  %slot = getelementptr VECTOR, ptr %shared.slots, i64 %i
  store VECTOR %constant, ptr %slot, align 64
  %i.next = add i64 %i, 1
  br label %spread
start:
  %varied.row = mul i64 %t, %nvaried
  %varied.at = getelementptr i8, ptr %varied, i64 %varied.row
  call void @llvm.memcpy.p0.p0.i64(ptr %varied.slots, ptr %varied.at, i64 %nvaried, i1 false)
  %first.at = getelementptr [2 x ptr], ptr %bounds, i64 %t, i64 0
  %last.at = getelementptr [2 x ptr], ptr %bounds, i64 %t, i64 1
  %first = load ptr, ptr %first.at
  %last = load ptr, ptr %last.at
  br label %operate
operate:
  %operation = phi ptr [%first, %start], [%operation.next, %operate]
OPERANDS
  %select = load VECTOR, ptr %operand1, align 64
  %high = load VECTOR, ptr %operand2, align 64
  %stored = load VECTOR, ptr %operand3, align 64
  %mask = load VECTOR, ptr %operand4, align 64
  %low = xor VECTOR %stored, %mask
  %apart = xor VECTOR %high, %low
  %flips = and VECTOR %apart, %select
  %result = xor VECTOR %flips, %low
  store VECTOR %result, ptr %operand0, align 64
  %operation.next = getelementptr i32, ptr %operation, i64 5
  %operating = icmp ult ptr %operation.next, %last
  br i1 %operating, label %operate, label %finish
finish:
  %watched.row = mul i64 %t, %nwatched
  %watched.at = getelementptr i8, ptr %watched, i64 %watched.row
  call void @llvm.memcpy.p0.p0.i64(ptr %watched.at, ptr %watched.slots, i64 %nwatched, i1 false)
  %t.next = add i64 %t, 1
  %stepping = icmp ult i64 %t.next, %steps
  br i1 %stepping, label %step, label %done
done:
  ret void
}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""
_OPERAND = """
  %offset{0}.at = getelementptr i32, ptr %operation, i64 {0}
  %offset{0} = load i32, ptr %offset{0}.at
  %operand{0} = getelementptr i8, ptr %slots, i32 %offset{0}
"""


def is_loaded() -> bool:
    return _compiled.cache_info().currsize > 0


def kernel() -> Callable[..., None]:
    """`run` above. It releases the GIL, and needs at least one step and one operation."""
    with _compiling:
        return _compiled()[0]


@functools.cache
def _compiled() -> tuple[Callable[..., None], object]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    source = _SOURCE.replace("OPERANDS", "".join(map(_OPERAND.format, range(5))))
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(), features=binding.get_host_cpu_features().flatten(), jit=True
    )
    engine = binding.create_mcjit_compiler(
        binding.parse_assembly(source.replace("VECTOR", f"<{LANES // 64} x i64>")), machine
    )
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_void_p, ctypes.c_int64] * 4)
    return signature(engine.get_function_address("run")), engine  # the code lives as long as the engine
