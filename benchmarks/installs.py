"""A first install of seaborn, plotly and openpyxl, beside pip's own into a new environment.

    python benchmarks/installs.py [--own-index] [LEVEL...]      (default: jail)

pip fetches the wheels once, and both sides then take them from an index on loopback, with no cache. With --own-index
both take them from your index instead. Helse's time is that of the whole command, with its script.
"""

from __future__ import annotations

import functools
import http.server
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from pathlib import Path

PACKAGES = ("seaborn", "plotly", "openpyxl")
ROUNDS = 3
IMPORTS = (
    "import time; t = time.process_time(); import pandas, plotly.express, openpyxl; print(time.process_time() - t)"
)


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object, **__: object) -> None:
        pass


def serve_wheels(folder: Path) -> dict[str, str]:
    """The settings that make it pip's only index."""
    subprocess.run([sys.executable, "-m", "pip", "download", "-d", folder, *PACKAGES], check=True, capture_output=True)
    for wheel in list(folder.glob("*.whl")):
        (page := folder / re.sub(r"[_.]+", "-", wheel.name.partition("-")[0]).lower()).mkdir()
        with zipfile.ZipFile(wheel) as archive:  # As public indexes do, it offers each wheel's metadata by itself.
            about = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            (page / f"{wheel.name}.metadata").write_bytes(archive.read(about))
        (page / "index.html").write_text(f'<a href="{wheel.name}" data-core-metadata="true">{wheel.name}</a>')
        wheel.rename(page / wheel.name)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    alone = {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": "", "PIP_EXTRA_INDEX_URL": ""}
    return {**alone, "PIP_INDEX_URL": f"http://127.0.0.1:{server.server_port}/"}


def timed(argv: list[str | Path], env: dict[str, str], folder: Path) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run(argv, env=env, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - started, done.stdout


def with_pip(env: dict[str, str], folder: Path) -> tuple[float, float]:
    """The seconds that the install took, and the processor time of importing the packages afterwards."""
    timed([sys.executable, "-m", "venv", "environment"], env, folder)
    python = folder / "environment/bin/python"
    taken, _ = timed([python, "-m", "pip", "install", "--no-cache-dir", *PACKAGES], env, folder)
    return taken, float(timed([python, "-c", IMPORTS], env, folder)[1])


def with_helse(level: str, env: dict[str, str], folder: Path) -> tuple[float, float]:
    timed([sys.executable, "-m", "venv", "--without-pip", "environment"], env, folder)  # as empty as pip's
    env = {**env, "HELSE_HOME": str(folder / "home"), "PATH": f"{folder}/environment/bin{os.pathsep}{env['PATH']}"}
    run: list[str | Path] = [sys.executable, "-m", "helse_desktop", "run", "--yes", "--mount", "none", "--level", level]
    run += [f"--with={name}" for name in PACKAGES]
    return timed([*run, "-c", "pass"], env, folder)[0], float(timed([*run, "-c", IMPORTS], env, folder)[1])


def main() -> None:
    levels = [word for word in sys.argv[1:] if word != "--own-index"] or ["jail"]
    sides = {"pip": with_pip, **{level: functools.partial(with_helse, level) for level in levels}}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as wheels:
        env = {**os.environ, **({} if "--own-index" in sys.argv else serve_wheels(Path(wheels)))}
        for _ in range(ROUNDS):
            for name, install in sides.items():
                with tempfile.TemporaryDirectory() as folder:
                    times[name].append(install(env, Path(folder)))
    medians = {name: [statistics.median(each) for each in zip(*pairs, strict=True)] for name, pairs in times.items()}
    for name, (install_s, import_s) in medians.items():
        share = install_s / medians["pip"][0]
        sys.stdout.write(f"{name:8}{install_s:6.1f} s, {share:.2f} of pip's; imports then take {import_s:.2f} s\n")


if __name__ == "__main__":
    main()
