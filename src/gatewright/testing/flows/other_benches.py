"""The testbenches that a command compiled for other modules than the design's top."""

from collections.abc import Iterable

from msgspec import structs

from ... import hdl
from ...hdl import Design, Source
from ..flow import Checkout


def with_other_benches(bench: Design, checkout: Checkout, compiled: Iterable[str]) -> Design:
    """`bench` is what stands above the top. A log can be read only with the source of all that printed it."""
    paths = set(compiled) & checkout.files.keys() - {*bench.files, *checkout.design_paths, *checkout.start.files}
    sources = [Source(path, checkout.files[path]) for path in sorted(paths) if hdl.is_verilog(path)]
    if not sources:
        return bench
    own = set(hdl.names(checkout.start).modules)
    others = [source for source in sources if own & hdl.names(Design((source,))).instantiated]
    return structs.replace(bench, sources=(*bench.sources, *others))
