"""Storing a run under git refs, and reading it back. A run has no other store.

refs/gatewright/RUN/run          the setup, the pack with its own copy of the files, and the result
refs/gatewright/RUN/base         the user's files as they were
refs/gatewright/RUN/attempts/N   each attempt, on top of the last accepted one
refs/gatewright/RUN/journal      each paid exchange with a model
refs/gatewright/RUN/notes        each attempt's record, also at refs/notes/gatewright/RUN for `git log --notes`
refs/heads/gatewright/RUN        the accepted attempts

Files are stored through git's clean filters. If one of those encrypts, so is every record that could quote a file.
"""

import functools
import os
import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from ..models import Entry
from ..pack import Pack
from ..tools import Files, InputError, ToolError, locked, suggest, write_atomic
from .filters import Filters
from .records import Attempt, Decision, Result, Setup, decode, encode
from .repository import DIFF_OPTIONS, Repository, commit, diff_files, note
from .worktree import Worktree

_RESERVE_BYTES = 2 << 20


class Spending(Struct, frozen=True):
    """A journal entry, and the attempt that it went towards."""

    branch: int
    after: int
    """How many attempts had been recorded."""
    entry: Entry


def runs(repository: Repository) -> list[str]:
    """Oldest first."""
    return sorted(ref.split("/")[2] for ref in repository.refs("refs/gatewright/*/run"))


class Trace:
    def __init__(self, repository: Repository, setup: Setup) -> None:
        self.repository, self.setup, self.run = repository, setup, setup.run
        self.prefix, self.branch = f"refs/gatewright/{setup.run}", setup.branch or f"gatewright/{setup.run}"
        self._notes = f"{self.prefix}/notes"
        self._mirrors = (f"refs/notes/gatewright/{setup.run}", f"refs/heads/{self.branch}")
        self._filters = Filters(repository)
        self._tips: dict[str, str] = {}
        self._lock = threading.RLock()
        self.attempts: list[Attempt] = []
        self.journal: list[Spending] = []
        self.result: Result | None = None

    @staticmethod
    def new(root: Path, harness: str, options: dict[str, Any]) -> "Trace":
        """Nothing is stored until there is a pack or a paid reply to keep."""
        now = datetime.now(UTC)
        run = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 10_000:02}{secrets.token_hex(2)}"
        repository, started = Repository(root), now.isoformat(timespec="seconds")
        # Git cannot have a branch below one of the user's.
        is_taken = (root / ".git").exists() and "refs/heads/gatewright" in repository.refs("refs/heads/gatewrigh[t]")
        branch = f"gatewright-{run}" if is_taken else ""
        return Trace(repository, Setup(run=run, started=started, harness=harness, options=options, branch=branch))

    @staticmethod
    def open(folder: Path, run: str | None = None) -> "Trace":
        """A run of the folder's repository by its name or any end of it, or else the latest."""
        repository = Repository.find(folder)
        known = runs(repository)
        wanted = (run or "").removeprefix("gatewright/").removeprefix("gatewright-")
        found = [name for name in known if not run or (wanted and (name.startswith(wanted) or name.endswith(wanted)))]
        if not found or (run and len(found) > 1):
            problem = (
                f'{len(found) or "no"} runs are named "{run}".{suggest(wanted, found or known)}'
                if known
                else "there is no run yet."
            )
            raise InputError(f"{repository.root}: {problem}")
        (setup,) = repository.read([f"refs/gatewright/{found[-1]}/run:setup.json"])
        trace = Trace(repository, decode(setup or b"", Setup))
        trace.reload()
        return trace

    def reload(self) -> None:
        repository, prefix = self.repository, self.prefix
        self._tips = repository.refs(f"{prefix}/", *self._mirrors)
        setup, result = repository.read([f"{prefix}/run:setup.json", f"{prefix}/run:result.json"])
        reveal = self._filters.reveal
        self.setup, self.result = decode(setup or b"", Setup), decode(reveal(result), Result) if result else None
        notes = {path.replace("/", ""): data for path, data in self._below(self._notes).items()}
        # An attempt counts once its ref and its note are both there.
        self.attempts = []
        while (tip := self._tips.get(f"{prefix}/attempts/{len(self.attempts):04}", "")) in notes:
            self.attempts.append(structs.replace(decode(reveal(notes[tip]), Attempt), commit=tip))
        self.journal = [decode(reveal(data), Spending) for _, data in sorted(self._below(f"{prefix}/journal").items())]

    def _below(self, ref: str, folder: str = "") -> dict[str, bytes]:
        entries = self.repository.tree(f"{ref}:{folder}") if ref in self._tips else {}
        contents = self.repository.read(name for _, name in entries.values())
        return {path: data or b"" for path, data in zip(entries, contents, strict=True)}

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other processes from going on with this run, and clear the locks that a killed git left on its refs."""
        folder = Repository.at(self.repository.root).folder
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(folder / "gatewright" / f"{self.run}.lock", wait=False))
            except BlockingIOError:
                raise InputError(f"The run {self.run} is going on in another process.") from None
            if self._tips:
                for stale in (
                    *(folder / self.prefix).rglob("*.lock"),
                    *(folder / f"{ref}.lock" for ref in self._mirrors),
                ):
                    stale.unlink(missing_ok=True)
                self.reload()
                self._point_branch()
            try:
                yield
            finally:
                self._reserve.unlink(missing_ok=True)

    def _point_branch(self) -> None:
        """Finish a branch update that a kill cut short."""
        ours = (None, *(attempt.commit for attempt in self.attempts))
        if self.result is None and self.tip != self.setup.base and self._tips.get(self._mirrors[1]) in ours:
            self.repository.git("update-ref", self._mirrors[1], self.tip)

    @property
    def tip(self) -> str:
        """The last accepted commit, or the base."""
        return next(
            (attempt.commit for attempt in reversed(self.attempts) if attempt.decision == Decision.ACCEPTED),
            self.setup.base,
        )

    @functools.cached_property
    def pack(self) -> Pack:
        (data,) = self.repository.read([f"{self.prefix}/run:pack.json"])
        if data is None:
            raise InputError(f"The run {self.run} stopped before it had a pack. Go on with `gatewright resume`.")
        files = self._loaded("start", self._below(f"{self.prefix}/run", "files"))
        return Pack.from_json(self._filters.reveal(data), files)

    def _stored(self, version: str, files: Files) -> dict[str, bytes]:
        """Files as git is to hold them. `version` tells the start and the attempts apart."""
        filtered = self._filters.of(files) if self.setup.filtered else {}
        return {**files, **{path: self._filters.store(self.run, version, path, files[path]) for path in filtered}}

    def _loaded(self, version: str, blobs: Files) -> dict[str, bytes]:
        filtered = self._filters.of(blobs) if self.setup.filtered else {}
        return {**blobs, **{path: self._filters.load(self.run, version, path, blobs[path]) for path in filtered}}

    def _encoded(self, record: Struct) -> bytes:
        return self._filters.conceal(encode(record))

    def _append(self, name: str, message: str, files: Mapping[str, bytes]) -> None:
        with self._lock:
            if name != "run" and f"{self.prefix}/run" not in self._tips:
                Repository.at(self.repository.root)
                self._append("run", f"Start run {self.run}", {"setup.json": encode(self.setup)})
            ref = f"{self.prefix}/{name}"
            (self._tips[ref],) = self.repository.write(commit(ref, message, self._tips.get(ref, ""), files))

    def freeze(self, pack: Pack) -> None:
        """Store the pack, and the user's files as they are."""
        repository = Repository.at(self.repository.root)
        (head, head_tree), tree = repository.head(), repository.snapshot(self._filters.strict)
        self.setup = structs.replace(self.setup, filtered=bool(self._filters.configured))
        blobs, filtered = self._stored("start", pack.files), self._filters.of(pack.start)
        entries = repository.tree(tree) if tree else {}
        inside = tuple(f"{path}/" for path, (mode, _) in entries.items() if mode == "160000")
        stored = dict(
            zip(pack.start, repository.read(entries.get(path, ("", "none"))[1] for path in pack.start), strict=True)
        )
        crlf = tuple(
            path
            for path, data in pack.start.items()
            if path not in filtered and stored[path] != data and (stored[path] or b"").replace(b"\n", b"\r\n") == data
        )
        files = {path: blobs[path] for path in pack.start if stored[path] != blobs[path] and path not in crlf}
        files |= {
            path: blobs[path]
            for path in pack.public().files
            if path not in entries and not path.startswith(("_external/", *inside))
        }
        base, ref = head, f"{self.prefix}/base"
        if files or tree != head_tree or not head:
            (base,) = repository.write(commit(ref, "Record the uncommitted files", head, files, tree=tree))
        else:
            repository.git("update-ref", ref, head)
        self.setup = structs.replace(self.setup, base=base, pack=pack.hash, crlf=crlf)
        self.pack = pack
        frozen = {f"files/{path}": data for path, data in blobs.items()}
        frozen["pack.json"] = self._filters.conceal(pack.to_json())
        self._append("run", "Freeze the pack", {"setup.json": encode(self.setup), **frozen})

    @functools.cached_property
    def _entries(self) -> dict[str, tuple[str, str]]:
        return self.repository.tree(self.setup.base)

    @functools.cached_property
    def _readable(self) -> dict[str, str]:
        private = set(self.pack.artifacts.private)
        return {
            path: name for path, (mode, name) in self._entries.items() if mode.startswith("100") and path not in private
        }

    def worktree(self, candidate: Files) -> Worktree:
        return Worktree(self.pack, candidate, lambda: self._readable, self.repository.read)

    def attempt(self, number: int) -> Attempt:
        if not 0 <= number < len(self.attempts):
            raise InputError(f"The run {self.run} has no attempt {number}. Its last is {len(self.attempts) - 1}.")
        return self.attempts[number]

    def candidate(self, attempt: Attempt) -> dict[str, bytes]:
        """An attempt's editable files."""
        contents = self.repository.read(f"{attempt.commit}:{path}" for path in attempt.paths)
        blobs = dict(zip(attempt.paths, (data or b"" for data in contents), strict=True))
        files = self._loaded(str(attempt.number), blobs).items()
        return {path: data.replace(b"\n", b"\r\n") if path in self.setup.crlf else data for path, data in files}

    def record(self, attempt: Attempt, candidate: Files, strays: Mapping[str, bytes | None] | None = None) -> Attempt:
        """Commit an attempt with its note, and move the branch if it was accepted. `strays` are edits not allowed."""
        with self._lock:
            attempt = structs.replace(attempt, number=len(self.attempts), paths=tuple(candidate))
            earlier = next(
                (attempt.paths for attempt in reversed(self.attempts) if attempt.decision == Decision.ACCEPTED),
                self.pack.start,
            )
            files: dict[str, bytes | None] = {**dict.fromkeys(earlier), **(strays or {})}
            files |= {
                path: data.replace(b"\r\n", b"\n") if path in self.setup.crlf else data
                for path, data in candidate.items()
            }
            files |= self._stored(str(attempt.number), {path: data for path, data in files.items() if data is not None})
            # A summary may quote the source, and no filter reads a commit's message.
            shown = (
                structs.replace(attempt, summary=f"Attempt {attempt.number}") if self._filters.encrypting else attempt
            )
            ref = f"{self.prefix}/attempts/{attempt.number:04}"
            modes = {path: self._entries[path][0] for path in files if self._entries.get(path, ("",))[0] == "100755"}
            script = [commit(ref, _message(shown, self.run), self.tip, files, modes=modes)]
            script.append(
                note(self._notes, f"{self._notes}^0" if self._notes in self._tips else "", self._encoded(attempt))
            )
            script.append(f"reset {self._mirrors[0]}\nfrom {self._notes}\n\n".encode())
            if attempt.decision == Decision.ACCEPTED:
                script.append(f"reset refs/heads/{self.branch}\nfrom :1\n\n".encode())
            (tip,) = self.repository.write(*script)
            self._tips[self._notes] = ""
            self.attempts.append(attempt := structs.replace(attempt, commit=tip))
            return attempt

    @functools.cached_property
    def _reserve(self) -> Path:
        return Repository.at(self.repository.root).folder / "gatewright" / f"{self.run}.reserve"

    def reserve(self) -> None:
        """Set room aside before paying for anything, so that a reply can be kept even if the disk then fills."""
        if not self._reserve.exists():
            write_atomic(self._reserve, os.urandom(_RESERVE_BYTES))

    def spend(self, branch: int, entry: Entry) -> None:
        with self._lock:
            spending = Spending(branch, len(self.attempts), entry)
            name = f"{len(self.journal):07}"
            files = {f"{name[:5]}/{name}.json": self._encoded(spending)}
            store = functools.partial(self._append, "journal", f"Record an exchange in {entry.conversation}", files)
            try:
                store()
            except (ToolError, OSError):
                self._reserve.unlink(missing_ok=True)
                store()
                raise
            self.journal.append(spending)

    def finish(self, result: Result) -> None:
        self._append("run", f"Finish as {result.status}", {"result.json": self._encoded(result)})
        self.result = result

    def remove(self) -> None:
        """Delete the run's refs. Its branch stays if it is checked out, or has commits of the user's."""
        with self.held():
            branch = self._mirrors[1]
            in_use = f"branch {branch}\n".encode() in self.repository.git("worktree", "list", "--porcelain")
            keep = in_use or self._tips.get(branch) != self.tip
            script = "".join(f"delete {ref}\n" for ref in self._tips if not (keep and ref == branch))
            self.repository.git("update-ref", "--stdin", stdin=script.encode())
            shutil.rmtree(self.repository.exact_copies(self.run), ignore_errors=True)
            self._reserve.with_suffix(".lock").unlink()

    def diff(self, attempt: Attempt, since: Attempt | None = None) -> str:
        """What an attempt changed, from another or else from the user's files."""
        if self.setup.filtered and self._filters.of({*self.pack.start, *attempt.paths}):
            before = self.candidate(since) if since else self.pack.start
            return diff_files(self.repository.root, before, self.candidate(attempt)).decode(errors="replace")
        options = (*DIFF_OPTIONS, "--src-prefix=a/", "--dst-prefix=b/")
        return self.repository.git(
            "diff-tree", "-p", *options, since.commit if since else self.setup.base, attempt.commit
        ).decode(errors="replace")


def _message(attempt: Attempt, run: str) -> str:
    subject = " ".join(attempt.summary.split())
    verdicts = ", ".join(f"{check.name} {check.verdict}" for check in attempt.evidence.checks)
    hidden = ", ".join(f"{check.name} {check.verdict}" for check in attempt.hidden.checks) if attempt.hidden else ""
    reward = ", ".join(f"{name} {value:+g}" for name, value in structs.asdict(attempt.reward).items())
    return (
        f"{subject if len(subject) <= 72 else subject[:69] + '...'}\n\nVerdict: {attempt.decision}\n"
        f"Checks: {verdicts or 'none'}\nHidden: {hidden or 'none'}\nReward: {reward}\nAttempt: {run} {attempt.number}\n"
    )
