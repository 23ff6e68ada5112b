"""A campaign's state, in SQLite, so that memory does not grow with it and a kill loses no finished work."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from ..gate import Verdict
from ..tools import InputError, ToolError, locked
from .records import Row

_TABLES = """
PRAGMA cache_size = -512;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS subject (text TEXT);
CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, task TEXT, input BLOB, row BLOB, lasting INTEGER);
CREATE INDEX IF NOT EXISTS work_by_task ON work (task, key);
DROP TABLE IF EXISTS samples;
CREATE TABLE samples (task TEXT, name TEXT, sample INTEGER, key TEXT);
CREATE INDEX samples_by_key ON samples (key);
"""


class Store:
    """Samples, in the order given, and the distinct pieces of work that they stand for."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def claim(self, subject: str) -> str:
        """What the folder's campaign is about, which is `subject` if it is the first to say."""
        self._database.execute("INSERT INTO subject SELECT ? WHERE NOT EXISTS (SELECT 1 FROM subject)", [subject])
        return str(self._database.execute("SELECT text FROM subject").fetchone()[0])

    def add(self, task: str, name: str, sample: int, key: str, work: object) -> None:
        """`name` is what the answer calls the task. Work whose key is known is not done again."""
        self._database.execute("INSERT INTO samples VALUES (?, ?, ?, ?)", [task, name, sample, key])
        self._database.execute(
            "INSERT OR IGNORE INTO work VALUES (?, ?, ?, NULL, 0)", [key, task, msgspec.msgpack.encode(work)]
        )

    def waiting(self, task: str, size: int) -> Iterator[list[tuple[str, bytes]]]:
        """A task's unfinished work, a few keys and inputs at a time."""
        query, last = "SELECT key, input FROM work WHERE task = ? AND key > ? AND row IS NULL ORDER BY key LIMIT ?", ""
        while batch := self._database.execute(query, [task, last, size]).fetchall():
            last = batch[-1][0]
            yield batch

    def finish(self, key: str, row: Row) -> int:
        """Keep a result, and give the number of samples that it settles. A fault is tried again at the next start."""
        lasting = not row.pending and Verdict.ERROR not in (row.verdict, row.hidden)
        values = [msgspec.json.encode(row), lasting, key]
        self._database.execute("UPDATE work SET row = ?, lasting = ?, input = NULL WHERE key = ?", values)
        return int(self._database.execute("SELECT count(*) FROM samples WHERE key = ?", [key]).fetchone()[0])

    def commit(self) -> None:
        self._database.commit()

    def counts(self) -> tuple[int, int]:
        """How many samples are finished, and how many there are."""
        done, total = self._database.execute(
            "SELECT count(row), count(*) FROM samples JOIN work USING (key)"
        ).fetchone()
        return done, total

    def samples(self) -> Iterator[tuple[str, str, int, Row | None]]:
        query = "SELECT samples.task, name, sample, row FROM samples JOIN work USING (key) ORDER BY samples.rowid"
        for task, name, sample, row in self._database.execute(query):
            yield task, name, sample, row and msgspec.json.decode(row, type=Row)


def _refuse_other_files(out: Path, state: Path) -> None:
    """A campaign replaces files of common names, so they must be an earlier start's."""
    is_ours = (out / ".lock").exists()
    if not is_ours and state.is_file():  # a copy may lack the hidden files
        with state.open("rb") as file:
            is_ours = b"CREATE TABLE subject (text TEXT)" in file.read(1 << 16)
    for name in () if is_ours else (state.name, "results.jsonl", "summary.json", "spent.json"):
        if os.path.lexists(out / name):
            raise InputError(f"{out / name} is not a campaign's, and would be lost. Give --out a new folder.")


@contextmanager
def opened(out: Path) -> Iterator[Store]:
    """The store of a campaign's folder, which no other process can have at the same time."""
    path = out / "state.sqlite"
    _refuse_other_files(out, path)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / ".lock", wait=False))
        except BlockingIOError:
            raise InputError(f"{out}: a campaign is going on here in another process.") from None
        except OSError as error:
            raise InputError(f"{out}: this cannot be the campaign's folder: {error.strerror}.") from error
        try:
            database = stack.enter_context(closing(sqlite3.connect(path)))
            database.executescript(_TABLES)
            database.execute("DELETE FROM work WHERE NOT lasting")
            yield Store(database)
        except sqlite3.Error as error:
            raise ToolError(f"{path}: {error}. If it is damaged, delete it: runs keep their own traces.") from error
