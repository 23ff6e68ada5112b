"""Installing, sandboxing and launching programs. Nothing else in Gatewright starts a process."""

from .deadlines import (
    Deadline,
    OutOfTimeError,
    check_deadline,
    is_interrupted,
    seconds_left,
    stopping,
    time_limit,
    with_overrun,
)
from .debug import DebugOptions, debug_options, debugging, step
from .errors import GatewrightError, InputError, ToolError, nearest, suggest
from .files import (
    Files,
    cache_dir,
    cores,
    digest,
    locked,
    read_bytes,
    read_text,
    stage,
    write_atomic,
)
from .install import program, toolchain
from .launch import Limits, Outcome, Stop, at_most, run, stop_all
from .outputs import check_outputs, ignore_in_git, write_output, write_outputs
from .parallel import in_parallel
from .repositories import OWN_REPOSITORY, git, project_root
from .sandbox import Access, sandbox_name
from .secrets import redact, redact_for_publishing, secrets_in
from .tool_versions import versions
from .work_folders import KEPT_MARK, abandoned_scratch, scratch

__all__ = [
    "KEPT_MARK",
    "OWN_REPOSITORY",
    "Access",
    "Deadline",
    "DebugOptions",
    "Files",
    "GatewrightError",
    "InputError",
    "Limits",
    "OutOfTimeError",
    "Outcome",
    "Stop",
    "ToolError",
    "abandoned_scratch",
    "at_most",
    "cache_dir",
    "check_deadline",
    "check_outputs",
    "cores",
    "debug_options",
    "debugging",
    "digest",
    "git",
    "ignore_in_git",
    "in_parallel",
    "is_interrupted",
    "locked",
    "nearest",
    "program",
    "project_root",
    "read_bytes",
    "read_text",
    "redact",
    "redact_for_publishing",
    "run",
    "sandbox_name",
    "scratch",
    "seconds_left",
    "secrets_in",
    "stage",
    "step",
    "stop_all",
    "stopping",
    "suggest",
    "time_limit",
    "toolchain",
    "versions",
    "with_overrun",
    "write_atomic",
    "write_output",
    "write_outputs",
]
