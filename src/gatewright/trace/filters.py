"""Git's clean and smudge filters, which fast-import bypasses. With git-crypt or LFS, they decide what a blob holds."""

import base64
import functools
import json
import zlib
from collections.abc import Iterable

from ..tools import InputError, ToolError, digest, git, write_atomic
from .repository import Repository

_CONCEALED = b"gatewright concealed "
_PROBE = b'{"probe":"does this filter hide what it is given?"}\n'


class Filters:
    """The filters of a repository, as its attributes and configuration are now."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    @functools.cached_property
    def configured(self) -> set[str]:
        """The names of the filters that have a command."""
        if not (self._repository.root / ".git").exists():
            return set()
        pattern = r"^filter\..*\.(clean|process)$"
        keys = self._repository.git("config", "--name-only", "--get-regexp", pattern, may_fail=True).decode()
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys.splitlines()}

    @property
    def strict(self) -> dict[str, str]:
        """Variables that make git stop when a filter fails. By default it would store the plain text."""
        variables = {"GIT_CONFIG_COUNT": str(len(self.configured))}
        for index, name in enumerate(self.configured):
            variables |= {f"GIT_CONFIG_KEY_{index}": f"filter.{name}.required", f"GIT_CONFIG_VALUE_{index}": "true"}
        return variables

    def of(self, paths: Iterable[str]) -> dict[str, str]:
        """The filter of each path that has one."""
        if not self.configured:
            return {}
        asked = "".join(f"{path}\0" for path in paths).encode(errors="surrogateescape")
        answer = self._repository.git("check-attr", "-z", "--stdin", "filter", stdin=asked)
        fields = answer.decode(errors="surrogateescape").split("\0")
        return {path: name for path, name in zip(fields[::3], fields[2::3], strict=False) if name in self.configured}

    def clean(self, path: str, data: bytes) -> bytes:
        """What `git add` would store."""
        name = git(self._repository.root, "hash-object", "-w", "--stdin", f"--path={path}", stdin=data, env=self.strict)
        return self._repository.git("cat-file", "blob", name.decode().strip())

    def smudge(self, path: str, stored: bytes) -> bytes:
        """What `git checkout` would write."""
        name = self._repository.git("hash-object", "-w", "--stdin", "--no-filters", stdin=stored)
        return self._repository.git("cat-file", "--filters", f"--path={path}", name.decode().strip())

    def store(self, run: str, version: str, path: str, data: bytes) -> bytes:
        """The blob for one version of a file. If the filter loses something, the exact file is kept, in no ref."""
        stored = self.clean(path, data)
        if self.smudge(path, stored) != data:
            write_atomic(self._repository.exact_copies(run) / digest(version, path, stored), data)
        return stored

    def load(self, run: str, version: str, path: str, stored: bytes) -> bytes:
        """The file that `store` was given."""
        exact = self._repository.exact_copies(run) / digest(version, path, stored)
        return exact.read_bytes() if exact.exists() else self.smudge(path, stored)

    @functools.cached_property
    def encrypting(self) -> list[str]:
        """One path for each filter in use that hides any text, and gives it back.

        LFS is left out: it keeps no secret, and it would not push what a record's pointer stood for.
        """
        if not self.configured:
            return []
        listed = self._repository.git("ls-files", "-zco", "--exclude-standard").decode(errors="surrogateescape")
        examples = {name: path for path, name in self.of(filter(None, listed.split("\0"))).items() if name != "lfs"}
        return [path for _, path in sorted(examples.items()) if self._hides(path)]

    def _hides(self, path: str) -> bool:
        try:
            stored = self.clean(path, _PROBE)
            return _PROBE.strip() not in stored and self.smudge(path, stored).rstrip() == _PROBE.rstrip()
        except ToolError:  # it takes only one kind of file. On those files, a failure stops the run
            return False

    def conceal(self, record: bytes) -> bytes:
        """A JSON record, which may quote source, through every encrypting filter."""
        for path in self.encrypting:
            record = _CONCEALED + json.dumps(path).encode() + b"\n" + self.clean(path, _as_text(record))
        return record

    def reveal(self, record: bytes) -> bytes:
        """The record that `conceal` was given. A plain one is left as it is."""
        while record.startswith(_CONCEALED):
            header, _, stored = record.partition(b"\n")
            path = json.loads(header.removeprefix(_CONCEALED))
            try:
                record = base64.b64decode(self.smudge(path, stored).strip(), validate=True)
                record = zlib.decompress(record)
            except (ToolError, ValueError, zlib.error) as error:
                raise InputError(
                    f"This trace is encrypted by the git filter of {path}. Unlock the repository, "
                    "and check out a commit whose .gitattributes gives that file its filter."
                ) from error
        return record


def _as_text(record: bytes) -> bytes:
    """One line, which no conversion of line ends can change, with a checksum that shows a wrong key."""
    return base64.b64encode(zlib.compress(record)) + b"\n"
