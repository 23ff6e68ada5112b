"""The one table of weights by which repairs are ranked. A cost is a surprise: about 1 is likeliest, and 10 least."""

from msgspec import Struct


class Weights(Struct, frozen=True, kw_only=True):
    # Set by judgement, and checked on the tuning sets.
    loss: float = 3
    """A repair that loses something is this much less likely to be a rival."""
    revived_register: float = -4
    """A register that the design loads, and that no output showed, is seen again."""
    rival_margin: float = 2
    """A repair that scores within this of the best is a likely rival."""


WEIGHTS = Weights()
