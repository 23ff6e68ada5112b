"""A command that lists no files gets the tracked ones, and the untracked ones that it reaches."""

import subprocess

import gatewright

HARNESS = "---\ntop: top\nedit: [rtl/]\nchecks:\n  - command: make test\n---\nGoal.\n"
TRACKED = {"harness.md": HARNESS, "rtl/top.v": "module top(input a, output y); assign y = a; endmodule\n", "NOTES": ""}
REACHED = {
    "Makefile": "# not .env\ntest:\n\tpython3 scripts/$(NAME).py $(wildcard *.hex)\n",
    "scripts/go.py": "import helpers\nopen('expected.txt')\n",
    "lib/helpers.py": "",
    "expected.txt": "",
    "rom.hex": "",
}
STRAY = {".env": "", "rtl/.env": "", "salaries.txt": "", "old/draft.v": ""}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def test_stray_untracked_files_stay_out_of_the_pack(tmp_path):
    write(tmp_path, TRACKED)
    subprocess.run("git init -q && git add -A", shell=True, cwd=tmp_path, check=True)
    write(tmp_path, REACHED | STRAY)
    assert set(gatewright.compile_harness(tmp_path / "harness.md").files) == {*TRACKED, *REACHED}


def test_outside_git_only_hidden_files_stay_out(tmp_path):
    write(tmp_path, TRACKED | REACHED | STRAY)
    pack = gatewright.compile_harness(tmp_path / "harness.md")
    assert {*TRACKED, *REACHED, *STRAY} - set(pack.files) == {".env", "rtl/.env"}
    assert type(pack).from_json(pack.to_json(), pack.files).hash == pack.hash
