"""The one table of weights by which repairs are ranked, and the order in which the search spends its time.

A cost is a surprise: about 1 for the likeliest repair, and 10 for the least. An edit's cost starts as that of its rule
in `hdl.edits`, and the weight of each term that applies to it is added.
"""

from msgspec import Struct

FITTED: dict[str, float] = {
    "adds a name from afar": 0.5,
    "adds a name from nearby": -1.0,
    "kind: default": -1.5,
    "kind: guard": 1.0,
    "kind: identifier": 1.5,
    "kind: index": 1.5,
    "kind: initial value": -1.5,
    "kind: literal": 0.5,
    "kind: negation": 1.0,
    "kind: operator": 0.5,
    "kind: register": 0.5,
    "kind: reset": 0.5,
    "kind: statement": -2.0,
    "kind: swap": 0.5,
    "kind: term": 0.5,
    "kind: width": -2.0,
    "latest commit": -3.0,
    "new name is like the old": -1.0,
    "recent commit": -2.5,
    "removes a statement": -0.5,
}
"""For the terms of `rank.terms`, and for history. `benchmarks.fit_ranking` fits them to real fixes, and prints this."""


class Weights(Struct, frozen=True, kw_only=True):
    """Set by judgement, since the fit simulates nothing and so cannot see them."""

    fitted_share: float = 0.5
    """Of an edit's fitted terms. The rules' own costs were made for injected and model-made bugs, which matter too."""
    restores_symmetry: float = -0.75

    # Where the fault is. Marks on many lines count for less.
    uncommitted_line: float = -3.5
    lint_warning: float = -1.5
    outside_slice: float = 1.5
    """The line had no part in the first wrong value."""
    failing_spectrum: float = -1
    """Times the share by which a line is in the slices of wrong values more often than in those of right ones."""
    revert_uncommitted: float = -0.5
    revert_latest_commit: float = 3
    """The whole cost of undoing a small change."""

    # How a probe, a likely edit of a site, shows that the site is at fault. Higher is more suspect.
    changes_wrong_steps: float = 1
    changes_first_wrong_step: float = 0.3
    changes_nothing_earlier: float = 0.3
    spares_right_outputs: float = 0.6
    probe_gain: float = 1 / 3
    probe_location: float = -0.2

    # Several edits.
    another_edit: float = 1.5
    twin_doubling: float = 1.2
    """For each doubling of the places in which one change is made."""
    growth_per_byte: float = 0.2
    most_growth: float = 0.5
    """Of two likely edits, an engineer would write the one that leaves less text."""

    # With a verdict alone: how an edit changes the failing run.
    same_effect_as_another: float = 0.5
    changes_only_after_failure: float = 3
    changes_just_before_failure: float = -1
    changes_long_before_failure: float = 1
    no_effect_seen: float = 3
    gives_reported_value: float = -2
    misses_reported_value: float = 2
    off_marked_line: float = 3

    # Among the repairs that pass.
    loss: float = 3
    revived_register: float = -4
    """A register that the design loads, and that no output showed, is seen again."""
    rival_margin: float = 2
    """A repair that scores within this of the best is a likely rival."""
    rare_failure_margin: float = 4
    rare_failure_ceiling: float = 6
    """Many edits mend a few values by chance. Rivals then count from further off, and no dearer repair is trusted."""
    each_edit_ceiling: float = 5
    """Nor is a repair of several edits that cost more than this on average."""


class Round(Struct, frozen=True):
    """One listing of edits, which are simulated together."""

    priority: float
    ceiling: float
    """The highest cost of an edit."""
    size: int
    """The bytes of source that it may compile."""


class Depth(Struct, frozen=True):
    """A deeper search of the suspect sites from `first` up to `last`."""

    priority: float
    first: int
    last: int
    size: int = 0


class Schedule(Struct, frozen=True, kw_only=True):
    """Priorities, each about the lowest cost of a repair that the work could find. They decide only the order."""

    rounds: tuple[Round, ...] = (
        Round(2.1, 3.2, 8_000),
        Round(3.2, 4.6, 16_000),
        Round(4.8, 6.5, 40_000),
        Round(7.5, 9.0, 100_000),
    )
    depths: tuple[Depth, ...] = (
        Depth(2.7, 0, 3, 16_000),
        Depth(3.6, 0, 1, 60_000),
        Depth(3.9, 3, 9, 40_000),
        Depth(5.0, 1, 3, 80_000),
        Depth(5.5, 9, 20, 80_000),
    )
    syntheses: tuple[Depth, ...] = (Depth(5.2, 0, 3), Depth(6.2, 3, 6), Depth(7, 6, 12))
    solver_after_lanes: float = 1.5
    literal_solver: float = 4.5
    truth_table: float = 4.1
    pairs: float = 2.4
    triples: float = 3.6
    timing_symptom: float = -1.5
    """For edits of registers and edges, when an output is right but early or late."""
    per_simulation: float = 0.05
    per_check_run: float = 0.015
    follow: float = 1.7
    follow_per_gain: float = -0.7
    follow_per_rank: float = 0.6
    """For searching on from an edit that helps but does not pass."""
    wait_for_likelier: tuple[float, float] = (0.8, 1.4)
    longest_wait: float = 3.5
    """How far the search goes on before it checks a repair of one edit, or of several."""


WEIGHTS, SCHEDULE = Weights(), Schedule()
MOST_EDITS = 3
