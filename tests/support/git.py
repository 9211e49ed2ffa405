"""Making repositories, and running git outside a box to compare with."""

import os
import subprocess


def sh(folder, script):
    """What a Bash script prints. It must succeed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace")


def make_repository(folder, then="", init=""):
    """Three commits on main, two tags and another branch."""
    folder.mkdir(parents=True, exist_ok=True)
    sh(
        folder,
        f"""
        git init -q -b main {init}; mkdir src
        git config user.email >/dev/null || {{ git config user.name Tester; git config user.email tester@example.test; }}
        echo one > a.txt; echo code > src/b.py; git add .; git commit -qm First; git tag v0.9
        echo two >> a.txt; git commit -qam Second; git tag -a v1.0 -m Release; git branch topic
        echo three > c.txt; git add .; git commit -qm Third
        {then}
        """,
    )
    return folder


def state_of(folder):
    """Every file below `folder`, with its bytes and its date."""
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}
