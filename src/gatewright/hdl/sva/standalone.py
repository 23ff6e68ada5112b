"""The user's own source, with its assertions and `bind`s, made ready for a proof."""

from ...tools import InputError
from ..design import Design
from ..naming import names
from ..parsing import errors, syntax_errors
from ..sealing import Refusal, seal
from .binding import with_binds_inlined
from .idioms import with_idioms_declared


def ready_to_prove(design: Design) -> Design:
    """Sealed, with each `bind` in its target. Raises InputError if it does not compile, or UnsupportedError."""
    whole = with_binds_inlined(_sealed(design))
    if whole.top not in names(whole).modules:
        raise InputError(f'There is no module "{whole.top}".' if whole.top else "No top module is named.")
    if faults := errors(with_idioms_declared(whole)):
        raise InputError(str(Refusal(faults)))
    return whole


def _sealed(design: Design) -> Design:
    faults = syntax_errors(design)
    sealed = Refusal(faults) if faults else seal(design, trusted=frozenset(design.files))
    if isinstance(sealed, Refusal):
        raise InputError(str(sealed))
    return sealed
