"""Refusing a construct that is not modelled exactly."""

from msgspec import structs

from ..design import Design
from ..parsing import Node, SourceError, parse


class UnsupportedError(SourceError):
    """The assertions use a construct that cannot be made into a monitor."""


def unsupported(design: Design, location: Node, construct: str) -> UnsupportedError:
    fault = parse(design).at(location, f"`prove` does not support {construct}.")
    return UnsupportedError(structs.replace(fault, excerpt=""))  # the file may be private
