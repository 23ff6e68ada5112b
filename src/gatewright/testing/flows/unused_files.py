"""The Verilog of a project that a flow was seen not to use."""

import posixpath
import re
from collections.abc import Collection

from ...hdl import is_verilog
from ...hdl.scanning import code, units
from ..flow import Checkout

_STRING = re.compile(r'(?<!`)"((?:\\.|[^"\\\n])*)"')


def unused_modules(checkout: Checkout, compiled: Collection[str], macro_values: Collection[str] = ()) -> set[str]:
    """The files of modules that no simulator was given, and that nothing which it was given names."""
    files, used = {**checkout.files, **checkout.start.files}, {*compiled, *checkout.design_paths}
    if not compiled or not used <= {*files, *checkout.design_paths}:  # another tool may have made its sources from any
        return set()
    names = {
        path: {posixpath.basename(path).partition(".")[0], *found}
        for path, data in files.items()
        if is_verilog(path) and path not in used and "module" in (found := units(data)).values()
    }
    while used:
        text = b" ".join(code(files.get(path, b"")) for path in used).decode(errors="replace")
        text = _STRING.sub(lambda string: string[0] if "`" in string[0] or is_verilog(string[1]) else " ", text)
        text = " ".join([text, *macro_values])
        words = {*re.findall(r"[\w$]+", text), *re.findall(r"[\w-]+", text)}
        used = {path for path in names if names[path] & words}
        names = {path: names[path] for path in names.keys() - used}
    return set(names)
