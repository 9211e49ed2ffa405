"""Makes a virtual environment that sees every package of the Python which runs this, and that pip can write to."""

import glob
import importlib.util
import os
import site
import sys
import venv

_PIP = '#!/bin/sh\nexec "${0%/*}/python3" "${0%/*}/../run-pip" "$@"\n'
# Unlike `-m pip`, this does not look for modules in the current folder.
_RUN_PIP = "import runpy\nrunpy.run_module('pip', run_name='__main__', alter_sys=True)\n"


def _spare_pip():
    """The wheel that ensurepip would install, for a Python that has no pip. It can be imported as it is."""
    if importlib.util.find_spec("pip"):
        return []
    folders = (os.path.join(os.path.dirname(os.__file__), "ensurepip", "_bundled"), "/usr/share/python-wheels")
    return [wheel for folder in folders for wheel in glob.glob(os.path.join(folder, "pip-*.whl"))][:1]


def _write(path, text, mode=0o644):
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
    os.chmod(path, mode)


def main(folder):
    is_nested = sys.prefix != sys.base_prefix
    venv.EnvBuilder(system_site_packages=not is_nested, symlinks=True).create(folder)
    inherited = [path for path in site.getsitepackages() if os.path.isdir(path)] if is_nested else []
    inherited += filter(os.path.isdir, os.environ.get("HELSE_IMAGE_PACKAGES", "").split("\n"))
    lines = [f"import site; site.addsitedir({path!a})" for path in inherited] + _spare_pip()
    for packages in glob.glob(os.path.join(glob.escape(folder), "lib", "*", "site-packages")):
        _write(os.path.join(packages, "helse_inherited.pth"), "".join(f"{line}\n" for line in lines))
    _write(os.path.join(folder, "run-pip"), _RUN_PIP)
    for name in ("pip", "pip3"):
        _write(os.path.join(folder, "bin", name), _PIP, 0o755)


main(sys.argv[1])
