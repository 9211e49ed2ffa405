"""`python -m tests.interface.record COMMIT` writes that release's interface into `released`.

It runs the tests of this folder on the commit's own code and fixtures, so it needs all that CI has.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = next(folder for folder in HERE.parents if (folder / "pyproject.toml").exists())


def observe(commit, folder):
    """The commit's version, and what each test saw of it."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    tests = HERE.relative_to(ROOT)
    shutil.copytree(HERE, folder / tests, dirs_exist_ok=True)
    (seen := folder / "seen").mkdir()
    environ = {**os.environ, "PYTHONPATH": str(folder), "HELSE_TEST_RECORD": str(seen), "HELSE_TEST_REQUIRE": "all"}
    if subprocess.call(
        [sys.executable, "-m", "pytest", "-q", "--ignore", tests / "test_losses.py", tests], cwd=folder, env=environ
    ):
        sys.exit("Nothing was recorded, because the tests above failed.")
    asked = [sys.executable, "-m", "helse_desktop", "--version"]
    version = subprocess.check_output(asked, cwd=folder, env=environ, text=True).split()[-1]
    return version, {path.stem: json.loads(path.read_text()) for path in sorted(seen.iterdir())}


def untried(interface):
    """The commands with --json, the MCP tools and the settings that no test uses."""
    tried = [f"{name} " for entries in interface.values() for name in entries]
    wanted = [name for name, each in interface["test_commands_and_options"].items() if "--json" in each["options"]]
    wanted += [f"reply of {name}" for name in interface["test_mcp_server"]["tools"]]
    missing = [name for name in wanted if not any(each.startswith(f"{name} ") for each in tried)]
    settings = interface["test_settings"]
    missing += settings["helse config"]["json"].keys() - settings["set by the environment"].keys() - _WITH_NO_VARIABLE
    return missing


_WITH_NO_VARIABLE = {"secret", "env_secret", "with"}


def as_text(interface):
    """One entry to a line."""

    def lines(entries):
        return ",\n".join(f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}" for name, each in entries)

    return "{\n" + ",\n".join(f'"{test}":{{\n{lines(each.items())}\n}}' for test, each in interface.items()) + "\n}\n"


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        version, interface = observe(sys.argv[1], Path(folder))
    if missing := untried(interface):
        sys.exit(f"Nothing was recorded. First use these in a test of {HERE.name}/: {', '.join(missing)}")
    target = HERE / "released" / f"{version}.json"
    if target.exists():
        sys.exit(f"{target.name} is already recorded, and a release's interface never changes. Raise the version.")
    target.write_text(as_text(interface))
    print(f"Wrote {target}.")  # noqa: T201


if __name__ == "__main__":
    main()
