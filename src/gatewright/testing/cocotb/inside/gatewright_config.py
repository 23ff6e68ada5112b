# mypy: ignore-errors
"""Remembers what cocotb-config says. cocotb's makefiles call it a dozen times, which is most of a short test's time."""

import os
import sys

VARIABLE = "GATEWRIGHT_CONFIG_ANSWERS"


def answer_if_config():
    """If this process is cocotb-config, print its answer and end. Only the first call loads cocotb."""
    match sys.orig_argv[1:]:
        case ["-m", "cocotb_tools.config" | "cocotb.config", *question]:
            pass
        case [script, *question] if script == f"{sys.prefix}/bin/cocotb-config":
            pass
        case _:
            return
    kept = f"{os.environ[VARIABLE]}/{'_'.join([sys.prefix, *question]).replace('/', '_')[-200:]}"
    try:
        with open(kept, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            answer, status = file.read(), 0
    except FileNotFoundError:
        answer, status = _ask(kept)
    os.write(1, answer)
    os._exit(status)


def _ask(kept):
    import subprocess
    from pathlib import Path

    del os.environ[VARIABLE]
    done = subprocess.run([sys.executable, *sys.orig_argv[1:]], stdout=subprocess.PIPE, check=False)
    if done.returncode == 0:
        draft = Path(f"{kept}.{os.urandom(4).hex()}")
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(done.stdout)
        draft.replace(kept)
    return done.stdout, done.returncode
