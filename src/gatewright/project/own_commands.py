"""Lists the commands that may be a project's tests. Names only set the order: running one shows whether it is."""

import enum
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import yaml
from msgspec import Struct

from ..tools import InputError
from .finder import stem
from .fusesoc_cores import core_files, flags_of, load_core
from .paths import Project
from .simulator_options import DIALECTS

_SIMULATOR = "|".join(DIALECTS)
_STARTS_SIMULATOR = re.compile(rf"(?i)\b({_SIMULATOR}|icarus|fusesoc|cocotb\w*|make|pytest|edalize|vunit)\b")
_TEST_WORD = re.compile(r"(?i)(?<![a-z])(tests?|sim|simulat\w+|check|run|tb|regress\w*|verify|smoke)(?![a-z])")
_NO_TEST_WORD = re.compile(
    r"(?i)clean|install|synth|flash|upload|download|format|coverage|elab|\.(?!s?v$|sh$|py$)\w+$|(?<![a-z])"
    r"(build|compile|prog|program|docs?|help|lint|waves?|view|gui|vcd|debug|setup|env|release|cfg)(?![a-z])"
)
_MAKEFILE = re.compile(r"(GNUm|M|m)akefile")
_RULE = re.compile(r"(?m)^([\w./ -]+?) *::?(?![=:])(?!.*=)")
_COCOTB_MAKEFILE = re.compile(r"cocotb-config|Makefile\.sim")
_SETS_UP = re.compile(r"\b(sudo|apt(-get)?|brew|pacman|conda|pip3?|wget|curl|docker|git +clone)\b|\$\{\{|GITHUB_")
_FUSESOC_SIMULATORS = ("icarus", "verilator", "vcs", "xcelium", "modelsim", "questa", "xsim")
_MEMORY_IMAGES = (".hex", ".mem", ".vmem")


class Origin(enum.IntEnum):
    """Of two commands that run the same test, the earlier kind is kept."""

    COCOTB = enum.auto()
    MAKE = enum.auto()
    FUSESOC = enum.auto()
    PYTEST = enum.auto()
    SCRIPT = enum.auto()
    CI = enum.auto()
    README = enum.auto()
    SBY = enum.auto()


class OwnCommand(Struct, frozen=True):
    origin: Origin
    path: str
    """The file that states it."""
    run: str
    folder: str
    """Where it is run, from the root."""
    name: str
    is_named_test: bool = True
    """Whether the project calls it a test, so that it is worth a word even if it cannot start."""
    needs: str = ""
    """An argument that it takes and was not given, without which it may never end."""


def find_commands(project: Project, is_wanted: Callable[[str], bool]) -> list[OwnCommand]:
    """Those that the wanted files state, the likeliest first."""
    paths = [path for path in project.paths if is_wanted(path) and project.exists(path)]
    found: list[OwnCommand] = []
    for path in paths:
        name = posixpath.basename(path)
        if _MAKEFILE.fullmatch(name):
            found += _make_targets(project, path)
        elif re.fullmatch(r"test_.*\.py|.*_test\.py", name) and "def test" in _text(project, path):
            found += _pytest_file(project, path)
        elif name.endswith((".sh", ".py")) or ("." not in name and _TEST_WORD.search(name)):
            found += _script(project, path)
        elif re.fullmatch(r"\.github/workflows/.*\.ya?ml|\.gitlab-ci\.yml", path):
            found += _ci_steps(project, path)
        elif name.endswith(".sby"):
            found.append(
                OwnCommand(Origin.SBY, path, f"sby -f {shlex.quote(name)}", posixpath.dirname(path), stem(path))
            )
        elif name.lower() == "readme.md":
            found += _readme_commands(project, path)
    for path in filter(is_wanted, core_files(project)):
        with suppress(InputError, SyntaxError):
            found += list(_fusesoc_targets(project, path))
    # pytest runs the tests of a cocotb makefile again, under each of many parameter sets.
    by_make = {command.folder for command in found if command.origin is Origin.COCOTB}
    found = [command for command in found if command.origin is not Origin.PYTEST or command.folder not in by_make]
    unique: dict[tuple[str, str], OwnCommand] = {}
    for command in sorted(found, key=lambda command: (not command.is_named_test, command.origin)):
        unique.setdefault((command.folder, command.run), command)
    return list(unique.values())


def _text(project: Project, path: str) -> str:
    if project.on_disk(path).stat().st_size > 1 << 20:
        return ""
    return project.read(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _is_test_name(name: str) -> bool:
    return bool(_TEST_WORD.search(name)) and not _NO_TEST_WORD.search(name)


def _make_targets(project: Project, path: str) -> Iterator[OwnCommand]:
    folder, text = posixpath.dirname(path), _text(project, path)
    place = posixpath.basename(folder)
    for line in re.findall(r"(?m)^-?include +(.*)", text):
        for name in line.split():
            # Where a variable holds the folder, any file of that name may be meant.
            beside = posixpath.normpath(posixpath.join(folder, name))
            ending = f"/{posixpath.basename(name)}"
            meant = [other for other in project.paths if f"/{other}".endswith(ending)] if "$" in name else [beside]
            text += "".join(f"\n{_text(project, other)}" for other in meant[:3] if project.exists(other))
    text = re.sub(r"\\\n|(?m:#.*$)", " ", text)
    if _COCOTB_MAKEFILE.search(text) and not re.search(r"(?m)^\t.*Makefile\.sim", text):
        yield OwnCommand(Origin.COCOTB, path, "make", folder, place or "cocotb")
        return
    starts_one = bool(_STARTS_SIMULATOR.search(text))
    names = [name for rule in _RULE.findall(text) for name in rule.split() if not name.startswith(".")]
    for name in dict.fromkeys(names):
        if _is_test_name(name) or (starts_one and not _NO_TEST_WORD.search(name)):
            yield OwnCommand(Origin.MAKE, path, f"make {shlex.quote(name)}", folder, name, _is_test_name(name))
    is_in_tests = bool(_TEST_WORD.search(folder))
    if (starts_one or is_in_tests) and not any(map(_is_test_name, names)):
        yield OwnCommand(Origin.MAKE, path, "make", folder, place or "make", is_in_tests)


def _pytest_file(project: Project, path: str) -> Iterator[OwnCommand]:
    folder, name = posixpath.split(path)
    if re.search(rf"(?i)\b({_SIMULATOR}|cocotb\w*|fusesoc|edalize)\b|\.s?v\b", _text(project, path)):
        yield OwnCommand(Origin.PYTEST, path, f"pytest {shlex.quote(name)}", folder, stem(path))


def _script(project: Project, path: str) -> Iterator[OwnCommand]:
    """From its own folder, and from the root, since a script may be written for either."""
    folder, name = posixpath.split(path)
    if _NO_TEST_WORD.search(name) or not _TEST_WORD.search(path):
        return
    text = _text(project, path)
    is_python = name.endswith(".py") or "python" in text.partition("\n")[0]
    is_program = text.startswith("#!") or name.endswith(".sh") or "__main__" in text
    if is_program and _STARTS_SIMULATOR.search(re.sub(r"(?m)^\s*#.*", "", text)):
        for start, written in {folder: name, "": path}.items():
            run = f"{'python3' if is_python else 'bash'} {shlex.quote(written)}"
            yield OwnCommand(Origin.SCRIPT, path, run, start, stem(path), _is_test_name(name))


def _fusesoc_targets(project: Project, path: str) -> Iterator[OwnCommand]:
    if not re.search("|".join(_FUSESOC_SIMULATORS), _text(project, path)):
        return
    core = load_core(project, path)
    targets = core.get_data({}).targets
    all_flags = {name: flags_of(core, name) | {"is_toplevel": True} for name in targets}
    simulated = {name: flags for name, flags in all_flags.items() if flags.get("tool") in _FUSESOC_SIMULATORS}
    files = (file for flags in simulated.values() for file in core.get_files(flags))
    images = [file["name"] for file in files if file["name"].endswith(_MEMORY_IMAGES)]
    for name, flags in simulated.items():
        target = targets[name]
        only_lints = core.get_flow(flags) == "lint" or core.get_tool_options(flags).get("mode") == "lint-only"
        if not only_lints and not _NO_TEST_WORD.search(name):
            declared = core.get_data(flags).parameters
            unset = (key for key in target.parameters if key in declared and not declared[key].default)
            needs = next((f"--{key}" for key in unset if declared[key].datatype == "file"), "")
            run = f"fusesoc --cores-root=. run {shlex.quote(f'--target={name}')} {shlex.quote(core.name.vln_str())}"
            title = name if core.name.name in name else f"{core.name.name}_{name}"
            if needs and images:  # the program that the core's simulations come with
                image = posixpath.normpath(posixpath.join(posixpath.dirname(path), images[0]))
                run, needs = f"{run} {shlex.quote(f'{needs}={image}')}", ""
            yield OwnCommand(Origin.FUSESOC, path, run, "", title, needs=needs)


def _ci_steps(project: Project, path: str) -> Iterator[OwnCommand]:
    """The steps of GitHub workflows and GitLab jobs that neither install anything nor need the service's values."""
    try:
        workflow = _mapping(yaml.load(_text(project, path), yaml.BaseLoader))
    except yaml.YAMLError:
        return
    for job_name, written in _mapping(workflow.get("jobs", workflow)).items():
        job = _mapping(written)
        defaults = _mapping(_mapping(job.get("defaults") or workflow.get("defaults")).get("run"))
        script = job.get("script", "")
        own = {"run": script if isinstance(script, str) else "\n".join(map(str, script))}
        for step in map(_mapping, job.get("steps") or [own]):
            run, title = str(step.get("run", "")).strip(), str(step.get("name", job_name))
            folder = str(step.get("working-directory", defaults.get("working-directory", "")))
            if not run or job_name.startswith(".") or _SETS_UP.search(run + folder) or _NO_TEST_WORD.search(title):
                continue
            is_test = bool(re.search(r"(?i)(?<![a-z])(test|sim|regress)", title))
            if is_test or _STARTS_SIMULATOR.search(run):
                scopes = (_mapping(part.get(key)) for part in (workflow, job, step) for key in ("env", "variables"))
                env = {name: str(value) for scope in scopes for name, value in scope.items() if "$" not in str(value)}
                exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
                yield OwnCommand(Origin.CI, path, exports + run, folder.strip("./"), title, is_test)


def _readme_commands(project: Project, path: str) -> Iterator[OwnCommand]:
    """A compile that the text shows, with the line that runs its result."""
    lines = [re.sub(r"^\$ ", "", line.strip()) for line in re.sub(r"\s*\\\n\s*", " ", _text(project, path)).split("\n")]
    compiled = ""
    for line in lines:
        runs = re.search(r"(^|&& *|; *)(vvp |\./|obj_dir/)", line)
        if re.match(r"(iverilog|verilator|vcs|xrun) .*\.(s?v|f)\b", line):
            compiled, line = line, ""
        if compiled and runs:
            run, folder = " && ".join(filter(None, [compiled, line])), posixpath.dirname(path)
            yield OwnCommand(Origin.README, path, run, folder, posixpath.basename(folder) or "readme")
            compiled = ""


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
