"""Reading and writing git objects without touching the user's checkout, index or branches."""

import functools
import json
import re
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..tools import OWN_REPOSITORY, Files, InputError, git, ignore_in_git, locked, project_root, scratch

DIFF_OPTIONS = ("--no-color", "--no-ext-diff", "--no-textconv", "--text")


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root

    @staticmethod
    def find(folder: Path) -> "Repository":
        if root := project_root(folder):
            return Repository(root)
        raise InputError(
            f"There is no run here: {folder.resolve()} is in no repository. Start one with `gatewright run`."
        )

    @staticmethod
    def at(root: Path) -> "Repository":
        """The repository of a project's root. If there is none, one is made under .gatewright."""
        own = root / OWN_REPOSITORY
        if not (root / ".git").exists() and not own.exists():
            with locked(own.with_name("lock")):
                if not own.exists():
                    ignore_in_git(own.parent)
                    git(root, "init", "--quiet", "--bare", "--template=", f"{own}.new")
                    Path(f"{own}.new").rename(own)
        return Repository(root)

    def git(self, *arguments: str, stdin: bytes = b"", may_fail: bool = False) -> bytes:
        return git(self.root, *arguments, stdin=stdin, may_fail=may_fail)

    @functools.cached_property
    def folder(self) -> Path:
        """Where git keeps its refs."""
        return (self.root / self.git("rev-parse", "--git-common-dir").decode().rstrip("\n")).resolve()

    def exact_copies(self, run: str) -> Path:
        """Where a run keeps the files that a lossy filter would not give back."""
        return self.folder / "gatewright" / f"{run}.exact"

    def refs(self, *patterns: str) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *patterns).decode().splitlines()
        return dict(line.split(" ") for line in lines)

    def read(self, names: Iterable[str]) -> list[bytes | None]:
        """Objects by any name that git takes, such as `commit:path`. None for those that are missing."""
        if not (names := list(names)):
            return []
        output = self.git("cat-file", "--batch", stdin="".join(f"{name}\n" for name in names).encode())
        found: list[bytes | None] = []
        position = 0
        for _ in names:
            end = output.index(b"\n", position) + 1
            header = re.fullmatch(rb"[0-9a-f]+ (\w+) (\d+)\n", output[position:end])
            position = end + (int(header[2]) + 1 if header else 0)
            found.append(output[end : position - 1] if header and header[1] != b"tree" else None)
        return found

    def tree(self, name: str) -> dict[str, tuple[str, str]]:
        """The mode and object of every entry below a commit or tree, by path."""
        entries = (
            entry.decode(errors="replace").split("\t", 1)
            for entry in self.git("ls-tree", "-rz", name).split(b"\0")
            if entry
        )
        return {path: (about[:6], about.split()[2]) for about, path in entries}

    def head(self) -> tuple[str, str]:
        """The user's commit and its tree. Empty where there is none yet."""
        found = self.git("rev-parse", "HEAD", "HEAD^{tree}", may_fail=True).decode().split()
        return (found[0], found[1]) if found else ("", "")

    def snapshot(self, variables: Mapping[str, str]) -> str:
        """The tree of the tracked files as they are now. Empty outside git. `variables` are for git."""
        if not (self.root / ".git").exists():
            return ""
        index = self.root / self.git("rev-parse", "--git-path", "index").decode().rstrip("\n")
        with scratch() as folder:
            env = {**variables, "GIT_INDEX_FILE": str(folder / "index")}
            if index.exists():
                shutil.copy2(index, folder / "index")  # its times spare git from reading every file
            git(self.root, "add", "--update", env=env, may_fail=True)
            return git(self.root, "write-tree", env=env).decode().strip()

    def write(self, *commits: bytes) -> list[str]:
        """Run a fast-import script, and give the commits that it marked. One process, and no hook or signature."""
        return (
            self.git("fast-import", "--quiet", "--force", "--done", stdin=b"".join([*commits, b"done\n"]))
            .decode()
            .split()
        )


def diff_files(root: Path, before: Files, after: Files) -> bytes:
    """A patch between two sets of files, made without storing them."""
    sides = {"a": before, "b": after}
    with scratch({f"{side}/{path}": data for side, files in sides.items() for path, data in files.items()}) as folder:
        for side in sides:
            (folder / side).mkdir(exist_ok=True)
        options = ("--no-index", "--no-prefix", "--no-renames", "--output=patch", *DIFF_OPTIONS)
        git(root, "-C", str(folder), "diff", *options, "a", "b", may_fail=True)  # its status is 1 if they differ
        return (folder / "patch").read_bytes()


def commit(
    ref: str,
    message: str,
    parent: str = "",
    files: Mapping[str, bytes | None] | None = None,
    *,
    tree: str = "",
    modes: Mapping[str, str] | None = None,
    mark: bool = True,
) -> bytes:
    """A commit in a fast-import script: `tree`, or else its parent's, with `files` changed. None removes a file."""
    lines = [f"commit {ref}\n".encode(), b"mark :1\n" if mark else b""]
    lines.append(b"committer Gatewright <gatewright@localhost> %d +0000\n" % time.time())
    lines.append(_data(message.replace("\0", "").encode(errors="replace")))
    if parent:
        lines.append(f"from {parent}\n".encode())
    if tree:
        lines.append(f'M 040000 {tree} ""\n'.encode())
    for path, data in (files or {}).items():
        name = json.dumps(path, ensure_ascii=False)
        mode = (modes or {}).get(path, "100644")
        lines.append(f"D {name}\n".encode() if data is None else f"M {mode} inline {name}\n".encode() + _data(data))
    return b"".join([*lines, b"\nget-mark :1\n" if mark else b"\n"])


def note(ref: str, parent: str, data: bytes) -> bytes:
    """A note on the commit that the script marked last."""
    return commit(ref, "Add a note", parent, mark=False)[:-1] + b"N inline :1\n" + _data(data) + b"\n"


def _data(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)
