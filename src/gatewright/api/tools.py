"""Installing and listing the EDA tools."""

from msgspec import Struct

from ..tools import sandbox_name, toolchain, versions


class Tool(Struct, frozen=True):
    name: str
    version: str
    path: str


class Installation(Struct, frozen=True):
    tools: tuple[Tool, ...]
    sandbox: str


def install_tools() -> Installation:
    """Install what is missing, and say what is in use."""
    paths = {path.name.removesuffix("_bin"): str(path) for path in toolchain()}
    found = (Tool(name, version, paths[name]) for name, version in versions().items() if name in paths)
    return Installation(tuple(found), sandbox_name())
