"""What `helse exec` costs on a real project, beside the same command outside or in a small project.

    python benchmarks/projects.py [LEVEL]      (default: jail)

The test suite is pytest on 40 modules that compute and write temporary files, sized here to take a little over 3 s
outside, which is the hardest case that the target covers. The large projects have 50,000 commits, a node_modules of
30,000 files, or both; what they add is their time less that of a project with one commit and one package.

Every time is that of the whole command, start-up included. After a first run of each case there are ROUNDS shuffled
rounds, and a ratio or a difference is the median of those within a round.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from shutil import copyfile

ROUNDS = 7
SUITE_S = 3.3
COMMITS = 50_000
DEPENDENCY_FILES = 30_000

TEST_MODULE = """\
import json, pytest
from work import STEPS, squares

@pytest.mark.parametrize("start", range(5))
def test_squares(start, tmp_path):
    (tmp_path / "sum.json").write_text(json.dumps(squares(start)))
    assert json.loads((tmp_path / "sum.json").read_text()) >= STEPS
"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def took_s(command: list[str], project: Path, expected: str) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=project, input="", capture_output=True, text=True, check=False)
    took = time.perf_counter() - began
    if done.returncode or expected not in done.stdout:
        sys.exit(f"{' '.join(command)} did not print {expected!r}:\n{done.stdout}{done.stderr}")
    return took


def in_turns(cases: dict[str, Callable[[], float]]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in cases}
    for number in range(ROUNDS):
        for name in random.Random(number).sample(list(cases), len(cases)):
            times[name].append(cases[name]())
    return times


def make_history(project: Path, commits: int) -> None:
    """Each commit edits one of 100 files. A project with one commit has them all too."""
    stream = []
    for number in range(commits):
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.org> {1_600_000_000 + number} +0000\n")
        stream.append(f"data <<END\nChange {number}\nEND\n")
        files = {f"src/file{each}.js": f"// {number}" for each in ([number % 100] if number else range(100))}
        if not number:
            files[".gitignore"] = "node_modules/\n.venv/"
        stream.extend(f"M 100644 inline {path}\ndata <<END\n{text}\nEND\n" for path, text in files.items())
    subprocess.run(["git", "init", "-q", "-b", "main", project], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project, input="".join(stream).encode(), check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=project, check=True)


def make_node_modules(project: Path, files: int) -> None:
    """Packages of 30 files each, in three folders."""
    write(project / "package.json", "{}")
    for package in range(files // 30):
        folder = project / "node_modules" / f"package{package}"
        write(folder / "package.json", json.dumps({"name": folder.name, "version": "1.0.0"}))
        for number in range(29):
            write(folder / ("lib", "types")[number % 2] / f"file{number}.js", "// A line of a library.\n" * 100)


def make_environment(project: Path) -> None:
    """A virtual environment with the pytest that is installed here, so that no index is needed."""
    folder = project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        for file in metadata.files(name) or ():
            if file.parts[0] != ".." and file.suffix != ".pyc":
                (packages / file).parent.mkdir(parents=True, exist_ok=True)
                copyfile(file.locate(), packages / file)


def measure_suite(project: Path, helse_exec: list[str]) -> None:
    make_history(project, 1)
    make_environment(project)
    for number in range(40):
        write(project / "tests" / f"test_part{number}.py", TEST_MODULE)
    command = [".venv/bin/python", "-m", "pytest", "-q"]
    outside = partial(took_s, command, project, "200 passed")
    inside = partial(took_s, [*helse_exec, *command], project, "200 passed")

    def took_with(steps: int) -> float:
        squares = "def squares(start):\n    return sum(n * n for n in range(start, STEPS + 9))\n"
        write(project / "work.py", f"STEPS = {steps}\n{squares}")
        return min(outside(), outside())

    idle_s, steps = took_with(0), 100_000
    for _ in range(3):  # Later steps have larger numbers, and so take longer.
        steps = round(steps * (SUITE_S - idle_s) / (took_with(steps) - idle_s))
    took_with(steps)
    first_s = inside()
    times = in_turns({"outside": outside, "inside": inside})
    ratio = statistics.median(a / b for a, b in zip(times["inside"], times["outside"], strict=True))
    outside_s, inside_s = statistics.median(times["outside"]), statistics.median(times["inside"])
    print(f"A test suite: {outside_s:.2f} s outside, {inside_s:.2f} s inside, {first_s:.2f} s the first time")
    print(f"{ratio:.2f}x, and the target is 1.2x\n", flush=True)


def measure_sizes(folder: Path, helse_exec: list[str]) -> None:
    sizes = {
        "small": (1, 30),
        f"{COMMITS:,} commits": (COMMITS, 30),
        f"{DEPENDENCY_FILES:,} files": (1, DEPENDENCY_FILES),
        "both": (COMMITS, DEPENDENCY_FILES),
    }
    cases: dict[str, Callable[[], float]] = {}
    for number, (name, (commits, files)) in enumerate(sizes.items()):
        project = folder / f"project{number}"
        make_history(project, commits)
        make_node_modules(project, files)
        # This shows that the box has the real history and the last package, at the same small cost in each project.
        script = f"test -f node_modules/package{files // 30 - 1}/package.json && git log -1 --format=%s"
        cases[name] = partial(took_s, [*helse_exec, "sh", "-c", script], project, f"Change {commits - 1}\n")
    first_s = {name: run() for name, run in cases.items()}
    times = in_turns(cases)
    print(f"{'project':16}{'first run':>12}{'later runs':>12}{'added':>10}   (the target is 0.3 s)")
    for name, later in times.items():
        added_s = statistics.median(a - b for a, b in zip(later, times["small"], strict=True))
        print(f"{name:16}{first_s[name]:10.2f} s{statistics.median(later):10.2f} s{added_s:8.2f} s")


def main(level: str = "jail") -> None:
    helse_exec = [sys.executable, "-m", "helse_desktop", "exec", "--level", level, "--yes", "--quiet", "--"]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["HELSE_HOME"] = str(folder / "helse")
        measure_suite(folder / "suite", helse_exec)
        measure_sizes(folder, helse_exec)


if __name__ == "__main__":
    main(*sys.argv[1:])
