"""Reads `.f` file lists, as simulators do."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..hdl import is_verilog
from ..tools import InputError, read_text
from .provider import SourceProvider, Sources


class FileList(SourceProvider):
    """A list gives sources, include folders and defines. Other options are passed over."""

    @staticmethod
    def reads(path: str) -> bool:
        return path.lower().endswith((".f", ".flist", ".vc", ".vf", ".lst", ".list"))

    def provide(self, path: str, target: str = "") -> Sources:
        self._includes: list[str] = []
        self._defines: dict[str, str] = {}
        self._lists: list[str] = []
        files = [file for listing in self.project.expand(path, required=False) for file in self._read(listing, ())]
        return Sources(tuple(files), tuple(self._includes), self._defines, manifests=tuple(self._lists))

    def _read(self, path: str, above: tuple[str, ...]) -> list[str]:
        project = self.project
        file = project.on_disk(path)
        shown = os.path.relpath(file)
        if path in above:
            raise InputError(f"{shown}: the file list includes itself.")
        self._lists.append(path)
        text = re.sub(
            r"(?<!\S)(//|#).*|(?<![\w.*/)}])/\*(?s:.*?)\*/",
            lambda comment: " " + "\n" * comment[0].count("\n"),
            read_text(Path(shown), project.read(path)),
        )

        def find(name: str, line: int, folder: bool = False) -> list[str]:
            name = os.path.expandvars(re.sub(r"\$\((\w+)\)", r"${\1}", name))
            for base in (file.parent, project.home, project.root):
                located = project.locate(name, base)
                if folder and project.on_disk(located).is_dir():
                    return [located]
                if not folder and (found := project.expand(str(project.on_disk(located)), required=False)):
                    return found
            fix = " Set that variable." if "$" in name else project.hint(name) if not folder else ""
            raise InputError(f'{shown}:{line}: there is no {"folder" if folder else "file"} "{name}".{fix}')

        files: list[str] = []
        option = ""
        for line, row in enumerate(text.splitlines(), 1):
            row = re.sub(r"(?<=\.v)//.*|(?<=\.sv)//.*|\s*\\\s*$", "", row).strip()
            whole = " " in row and project.exists(project.locate(row, file.parent))
            for word in [row] if whole else re.findall(r'(?:"[^"]*"|\S)+', row):
                plain = word.replace('"', "")
                if option in ("-f", "-F"):
                    files += [source for nested in find(plain, line) for source in self._read(nested, (*above, path))]
                elif option == "-y":  # its modules are found by name, like any other that is missing
                    self._includes += find(plain, line, folder=True)
                elif option in ("-define", "-D", "-d"):
                    self._define([word])
                elif word.lower().startswith("+incdir+") or (word.startswith("-I") and len(word) > 2):
                    folders = filter(None, plain[8:].split("+")) if word[0] == "+" else [plain[2:]]
                    self._includes += [folder for name in folders for folder in find(name, line, folder=True)]
                elif word.lower().startswith("+define+") or (word.startswith("-D") and len(word) > 2):
                    self._define(filter(None, word[8:].split("+")) if word[0] == "+" else [word[2:]])
                elif option in ("-incdir", "-I"):
                    self._includes += find(plain, line, folder=True)
                elif not word.startswith(("-", "+")) and (not option or is_verilog(plain)):  # or else an option's value
                    files += filter(is_verilog, find(plain, line))
                option = word if word.startswith("-") else ""
            option = option if option in ("-f", "-F", "-y") else ""
        return files

    def _define(self, pairs: Iterable[str]) -> None:
        self._defines |= {name: value or "1" for name, _, value in (pair.partition("=") for pair in pairs)}
