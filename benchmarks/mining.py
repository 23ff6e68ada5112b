"""Mines small fixes from repositories' histories, for `benchmarks.real_fixes`. It simulates nothing.

A fix is a commit whose message speaks of one, and which changes up to three lines of code in a design file, such that
the module compiles before and after with the files that it needs. Of a larger fix, each hunk of up to three lines that
compiles by itself is kept as a `part`.
"""

import argparse
import difflib
import itertools
import json
import posixpath
import re
from pathlib import Path

from gatewright.hdl import Design, Source, errors, is_same_code
from gatewright.trace import Repository

FIX = (
    r"fix|bug|correct|wrong|missing|typo|issue|error|broken|prevent|avoid|forgot|should|ensure|proper|fail|mistake|oops"
)
NOT_DESIGN = re.compile(r"(?i)(^|[/_])(tb|tests?|testbench|bench|formal|dv|sim|vendor|examples?|scripts|boards)[/_.]")
MOST_LINES, MOST_FILES, MOST_BYTES, EARLIER_VERSIONS = 3, 12, 250_000, 6
MOST_PARTS, MOST_CHANGED_FILES = 3, 4


def code_lines(text):
    """Each line with no comment, and its spaces evened out."""
    bare = re.sub(r"//.*|/\*(?s:.*?)\*/", lambda comment: "\n" * comment[0].count("\n"), text)
    return [" ".join(line.split()) for line in bare.split("\n")]


def hunks(before, after):
    """For each change of code: its first and last line before the change, the old text and the new."""
    old, new = ([(number, line) for number, line in enumerate(code_lines(text), 1) if line] for text in (before, after))
    matcher = difflib.SequenceMatcher(None, [line for _, line in old], [line for _, line in new], autojunk=False)
    return [
        (
            old[min(a, len(old) - 1)][0] if b > a else old[max(a - 1, 0)][0],
            old[min(max(a, b - 1), len(old) - 1)][0],
            [line for _, line in old[a:b]],
            [line for _, line in new[c:d]],
        )
        for tag, a, b, c, d in matcher.get_opcodes()
        if tag != "equal"
    ]


def design_of(fix, version="before"):
    files = fix["others"] | {fix["path"]: fix[version]}
    sources = {path: Source(path, text.encode("latin-1")) for path, text in files.items()}
    headers = [source for path, source in sources.items() if path in fix["headers"]]
    units = sorted(sources.keys() - set(fix["headers"]), key=lambda path: ("pkg" not in path, path))
    values = tuple(map(tuple, fix.get("parameters", ())))
    return Design(tuple(sources[path] for path in units), fix["top"], tuple(headers), parameters=values)


def needed(repository, commit, path, text):
    """The other files, and which of them are headers. Modules and packages are found by their files' names."""
    listed = repository.git("ls-tree", "-r", "--name-only", commit).decode(errors="replace").split("\n")
    nearest = sorted(listed, key=lambda other: len(posixpath.commonprefix([other, path])))
    by_name = {posixpath.basename(other): other for other in nearest}
    files, headers, pending = {}, [], [text]
    while pending and len(files) <= MOST_FILES:
        code = "\n".join(code_lines(pending.pop()))
        included = [posixpath.basename(name) for name in re.findall(r'`include\s+"(.*?)"', code)]
        used = re.findall(r"(?m)^(\w+)\s+(?:#|\w+\s*\()", code) + re.findall(r"(\w+)::", code)
        for name in [*included, *(f"{unit}.{ending}" for unit in used for ending in ("v", "sv"))]:
            if (other := by_name.get(name)) and other != path and other not in files:
                files[other] = (repository.read([f"{commit}:{other}"])[0] or b"").decode("latin-1")
                headers += [other] if name in included else []
                pending.append(files[other])
    return files, headers


def small_changes(repository):
    options = ("--no-merges", "--no-renames", "--numstat", "--format=%x00%H", "-i", "-E", f"--grep={FIX}")
    for entry in repository.git("log", *options).decode(errors="replace").split("\0")[1:]:
        commit, *rows = entry.strip().split("\n")
        changed = [
            row.split("\t") for row in rows if re.search(r"\.s?v$", row) and not NOT_DESIGN.search(row.split("\t")[-1])
        ]
        for number, (added, removed, path) in enumerate(changed[:MOST_CHANGED_FILES]):
            if added != "-" and max(int(added), int(removed)) <= 10 * MOST_LINES:
                yield commit, path, commit[:8] + (f"_{number}" if number else "")


def fixed_versions(before, after):
    """The fixed text if the change is small, or else the text with each small hunk alone, and a name's suffix."""

    def is_small(text):
        return 0 < sum(max(len(old), len(new)) for _, _, old, new in hunks(before, text)) <= MOST_LINES

    if is_small(after):
        return [("", after)]
    old, new = before.split("\n"), after.split("\n")
    changes = difflib.SequenceMatcher(None, old, new).get_opcodes()
    parts = (
        (f".{a + 1}", "\n".join(old[:a] + new[c:d] + old[b:]))
        for tag, a, b, c, d in changes
        if tag != "equal"
        and not re.search(r"\b(input|output|parameter|localparam|reg|wire|logic)\b", " ".join(new[c:d]))
    )
    return list(itertools.islice((part for part in parts if is_small(part[1])), MOST_PARTS))


def mined(folder):
    """A change that was made in several files or commits counts once."""
    repository, known = Repository(folder), set()
    for commit, path, name in small_changes(repository):
        versions = repository.read([f"{commit}^:{path}", f"{commit}:{path}"])
        if not all(versions):
            continue
        before, after = (data.decode("latin-1") for data in versions)
        if not (fixed := fixed_versions(before, after)):
            continue
        others, headers = needed(repository, f"{commit}^", path, before)
        if len(others) > MOST_FILES or len(before) + sum(map(len, others.values())) > MOST_BYTES:
            continue
        earlier = repository.git("rev-list", f"-{EARLIER_VERSIONS}", f"{commit}^", "--", path).decode().split()
        history = [(data or b"").decode("latin-1") for data in repository.read(f"{one}:{path}" for one in earlier)]
        for suffix, text in fixed:
            if (change := str([hunk[2:] for hunk in hunks(before, text)])) in known:
                continue
            known.add(change)
            tops = re.findall(r"(?m)^module\s+(\w+)", "\n".join(code_lines(before)[: hunks(before, text)[0][1]]))
            fix = {
                "name": f"{folder.name}/{name}{suffix}",
                "part": bool(suffix),
                "path": path,
                "top": "".join(tops[-1:]),
            }
            fix |= {"before": before, "after": text, "others": others, "headers": headers, "history": history}
            wrong, right = design_of(fix), design_of(fix, "after")
            if tops and not errors(wrong) and not errors(right) and not is_same_code(wrong, right):
                yield fix


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a JSON Lines file, which holds the repositories' code")
    parser.add_argument("repositories", type=Path, nargs="+", help="every third, in order of name, is kept unseen")
    options = parser.parse_args()
    with options.out.open("w") as file:
        for number, folder in enumerate(sorted(options.repositories, key=lambda path: path.name.casefold()), 1):
            fixes = [fix | {"unseen": number % 3 == 0} for fix in mined(folder.resolve())]
            print(*map(json.dumps, fixes), sep="\n", end="\n" if fixes else "", file=file, flush=True)
            print(f"{folder.name}: {len(fixes)} fixes{', unseen' if number % 3 == 0 else ''}", flush=True)


if __name__ == "__main__":
    main()
