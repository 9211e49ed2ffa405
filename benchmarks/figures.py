"""What the figure hook costs a script that does not plot, and what the kept font list saves one that does.

Run: python benchmarks/figures.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.runs.hook_bytecode import compiled_hook


def cpu_s(code: str, env: dict[str, str], repeats: int) -> float:
    """The processor time of a Python with a fresh home, as every box has."""
    before = os.times()
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as home:
            subprocess.run([sys.executable, "-B", "-c", code], env={**env, "HOME": home}, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        hooks, figures = Path(folder, "hooks"), str(Path(folder, "figures"))
        hooks.mkdir()
        for name in ("sitecustomize.py", "helse_figures.py", "helse_shown.py"):
            (hooks / name).write_bytes(bundled(f"resources/box/{name}").read_bytes())
        for name, bytecode in map(compiled_hook, ("sitecustomize", "helse_figures")):  # as a box has them
            (hooks / name).parent.mkdir(exist_ok=True)
            (hooks / name).write_bytes(bytecode)
        bare = {"PYTHONPATH": str(hooks), "PATH": os.environ["PATH"]}
        hooked = {**bare, "HELSE_HOOKS": "helse_figures", "HELSE_FIGURES": figures}
        ratio = cpu_s("pass", hooked, 100) / cpu_s("pass", bare, 100)
        print(f"An empty script, with the hook against without: {ratio:.2f}x")
        plot = "import matplotlib.pyplot"
        cold = cpu_s(plot, hooked, 3)
        ratio = cpu_s(plot, {**hooked, "HELSE_FONT_LISTS": figures}, 3) / cold
        print(f"Importing pyplot, with the kept font list against without: {ratio:.2f}x")


if __name__ == "__main__":
    main()
