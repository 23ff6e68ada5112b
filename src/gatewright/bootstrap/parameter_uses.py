"""The parameter values that a repository gives to a design's modules."""

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.parameter_values import instance_values
from ..hdl.scope import ParameterSet
from ..project import Finder, Project, arrange


def parameter_uses(project: Project, design: Design) -> tuple[tuple[str, ParameterSet], ...]:
    """A module's name and what an instance overrides, for each such instance in a file outside the design."""
    own = design.files
    if not any(b"parameter" in data or b"#" in data for data in own.values()):
        return ()
    finder, modules = Finder(project, design.includes, design.defines), set(hdl.names(design).modules)
    found: list[tuple[str, ParameterSet]] = []
    for path in finder.verilog:
        data = project.read(path)
        if path in own or b"#" not in data or not any(module.encode() in data for module in modules):
            continue
        if modules & finder.defined([path]) or not modules & finder.instantiated([path]):
            continue
        user = structs.replace(
            arrange(own | {path: data}, project.folder), includes=design.includes, defines=design.defines
        )
        for top in finder.modules(path):
            uses = instance_values(structs.replace(user, top=top))
            found += [(module, values) for module in sorted(modules & uses.keys()) for values in uses[module] if values]
    return tuple(dict.fromkeys(found))
