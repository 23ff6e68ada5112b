"""`diff`: what a change does to behaviour."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

from msgspec import structs

from ..bootstrap import Incomplete, compile_pack
from ..change import Diff, Pinning, Settings, Tree, review
from ..change.pinning import pinning
from ..pack import Pack, parameter_sets, read_harness
from ..project import Project
from ..project.revisions import INDEX, Revision, commit_of
from ..tools import InputError, git, project_root, redact_for_publishing, write_output

StrPath = str | PathLike[str]
_MARK = b"\n<!-- A Gatewright diff -->\n"
_CHECKOUT, _STAGED = "the checkout", "the staged files"
_TESTS_SHARE = 3
"""The tests may take this many times as long as one comparison."""


def diff(
    revision: str = "HEAD",
    *,
    staged: bool = False,
    paths: Sequence[StrPath] = (),
    folder: StrPath = ".",
    out: StrPath | Sequence[StrPath] = (),
    harness: StrPath | None = None,
    tests: bool = True,
    includes: Sequence[StrPath] = (),
    defines: Mapping[str, str] | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    seconds: float = 20,
    watch: Callable[[str], None] = lambda _: None,
) -> Diff:
    """Compare the checkout around `folder` with a revision, or the two sides of `A..B` or `A...B`.

    With `staged`, git's index takes the checkout's place. `paths` are files, folders or globs, from `folder`: only
    their modules are compared, and those that take a macro, package or data from them.

    The harness, by default a `harness.md` in `folder` or at the root, gives defines and parameters, and with `tests`
    its tests are run on mutants of the changed lines. `seconds` are for each comparison. Each file in `out` gets a
    report in the format that its ending names.
    """
    if not seconds > 0:
        raise InputError("The time limit must be more than 0 seconds.")
    home = Path(folder).resolve()
    root = project_root(home)
    if root is None or not (root / ".git").exists():
        raise InputError(f"{home} is not in a git repository. `gatewright equiv` compares two files or folders.")
    outputs = [Path(out)] if isinstance(out, str | PathLike) else [Path(name) for name in out]
    renderers = [_renderer(path) for path in outputs]
    checkout = Project(root / ".git", root, error=lambda _, message: InputError(message))
    first, second = _commits(root, revision)
    if staged and second:
        raise InputError("The staged files are compared with one revision. Leave out `--staged`, or the second one.")
    pack, fault = _pack(home, root, harness)
    settings = _settings(pack, [checkout.folder_named(str(home / name)) for name in includes], defines or {})
    settings = structs.replace(
        settings,
        clocks=settings.clocks if clocks is None else tuple(clocks),
        resets=settings.resets if resets is None else tuple(resets),
    )
    before = Tree(Revision(checkout, first), settings)
    after = Tree(Revision(checkout, second or INDEX) if second or staged else checkout, settings)
    known = {*before.project.paths, *after.project.paths}
    named = [paths] if isinstance(paths, str | PathLike) else paths
    only = {path for name in named for path in _matching(name, home, checkout, known)} if named else None
    found = review(before, after, seconds, watch, only)
    later = second[:7] or (_STAGED if staged else _CHECKOUT)
    found = structs.replace(found, before=first[:7], after=later, tests=fault)
    if pack and tests and found.changed_lines:
        watch("the tests")
        found = structs.replace(found, tests=_pinning(pack, after, found, _TESTS_SHARE * seconds))
    for path, render in zip(outputs, renderers, strict=True):
        write_output(path, redact_for_publishing(render(found)).encode(errors="replace"), _MARK)
    return found


def _matching(name: StrPath, home: Path, checkout: Project, known: Collection[str]) -> list[str]:
    """As in git, a `*` crosses folders. A name that matches nothing is an error, or a typo would be `equivalent`."""
    given = Path(os.path.normpath(home / name))
    pattern = checkout.inside(given if given.is_relative_to(checkout.root) else given.resolve())
    found = [
        path for path in known if pattern in (".", path) or path.startswith(f"{pattern}/") or fnmatchcase(path, pattern)
    ]
    if not found:
        raise InputError(f'No file on either side matches "{name}".')
    return found


def _renderer(path: Path) -> Callable[[Diff], str]:
    from ..report.change import diff_page, diff_text
    from ..report.formats import FORMATS

    renderers = dict(FORMATS.values())
    if path.suffix.lower() == ".txt":
        return lambda found: f"{diff_text(found)}\n"
    if path.suffix.lower() not in renderers:
        raise InputError(f"{path}: end the name in .html, .md, .xml (JUnit) or .txt, to choose its format.")
    return lambda found: renderers[path.suffix.lower()](diff_page(found)) + _MARK.decode()


def _commits(root: Path, revision: str) -> tuple[str, str]:
    """The second is empty for the checkout."""
    left, dots, right = revision.partition("..." if "..." in revision else "..")
    if not dots:
        return commit_of(root, revision), ""
    first, second = commit_of(root, left or "HEAD"), commit_of(root, right or "HEAD")
    if dots == "..." and not (first := git(root, "merge-base", first, second, may_fail=True).decode().strip()):
        raise InputError(f'The two sides of "{revision}" have no common commit. If the clone is shallow, fetch more.')
    return first, second


def _pack(home: Path, root: Path, harness: StrPath | None) -> tuple[Pack | None, Pinning | None]:
    """A harness that the user did not name must not stand in the way: a change may well have broken it."""
    defaults = (folder / "harness.md" for folder in (home, root))
    path = home / harness if harness else next(filter(Path.is_file, defaults), None)
    try:
        return (compile_pack(read_harness(path), visible_only=True) if path else None), None
    except Incomplete:
        return None, Pinning(str(harness or "harness.md"), notes=("The harness names no tests.",))
    except InputError as error:
        if harness:
            raise
        return None, Pinning("harness.md", notes=(f"The harness was not used. {error}",))


def _settings(pack: Pack | None, includes: Sequence[str], defines: Mapping[str, str]) -> Settings:
    if pack is None:
        return Settings(includes=tuple(includes), defines=tuple(defines.items()))
    evaluator = pack.evaluator
    sets = (
        (check.design.top if check.design else evaluator.top, values)
        for check in evaluator.checks
        for values in parameter_sets(pack, check)
    )
    given = evaluator.given or ()
    return Settings(
        includes=(*includes, *evaluator.includes),
        defines=tuple((dict(evaluator.defines) | dict(defines)).items()),
        preferred=tuple(evaluator.sources),
        parameters=tuple(dict.fromkeys(pair for pair in sets if pair[1])),
        clocks=evaluator.clocks if "clocks" in given else None,
        resets=evaluator.resets if "resets" in given else None,
    )


def _pinning(pack: Pack, after: Tree, found: Diff, seconds: float) -> Pinning:
    """The tests run on the checkout's files, so those must be the ones that were compared."""
    for path in pack.files.keys() & after.files.keys():
        if pack.files[path].split() != after.files[path].split() or (
            path in found.changed_lines and pack.files[path].count(b"\n") != after.files[path].count(b"\n")
        ):
            remedy = "stage or stash the other changes" if found.after == _STAGED else f"check out {found.after}"
            return Pinning(pack.harness, notes=(f"The tests were not run: {remedy} to run them.",))
    return pinning(pack, found.changed_lines, seconds)
