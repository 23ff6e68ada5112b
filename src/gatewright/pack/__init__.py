"""The harness as written, and the pack that it is compiled into."""

from .acceptance import Predicate, key, predicate
from .dependencies import needed_by
from .designs import assemble, bench_of, design_of, narrowed
from .harness import Harness, Settings, read_harness
from .kinds import (
    KINDS,
    AnyCheck,
    Check,
    CheckDesign,
    Cocotb,
    Command,
    Coverage,
    Equivalent,
    Holdout,
    Lint,
    Mutation,
    Prove,
    Role,
    Simulate,
    Synthesize,
    Vectors,
)
from .parameters import parameter_sets, with_parameters
from .schema import Acceptance, Artifacts, Budget, Evaluator, Objective, Pack, Policy, Skill
from .table import VectorTable, bits_of, is_aside, read_table

__all__ = [
    "KINDS",
    "Acceptance",
    "AnyCheck",
    "Artifacts",
    "Budget",
    "Check",
    "CheckDesign",
    "Cocotb",
    "Command",
    "Coverage",
    "Equivalent",
    "Evaluator",
    "Harness",
    "Holdout",
    "Lint",
    "Mutation",
    "Objective",
    "Pack",
    "Policy",
    "Predicate",
    "Prove",
    "Role",
    "Settings",
    "Simulate",
    "Skill",
    "Synthesize",
    "VectorTable",
    "Vectors",
    "assemble",
    "bench_of",
    "bits_of",
    "design_of",
    "is_aside",
    "key",
    "narrowed",
    "needed_by",
    "parameter_sets",
    "predicate",
    "read_harness",
    "read_table",
    "with_parameters",
]  # fmt: skip
