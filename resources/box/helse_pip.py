"""Runs in an install box. Has uv or pip install into a throwaway environment, and leaves the result in one folder.

From inside a virtual environment pip never removes or changes anything outside it, yet counts what it can import as
installed. So the interpreter's own packages are safe, and what an image already has is not fetched again.
uv goes first, where Helse has lent it. If it fails, pip has the last word.
"""

import contextlib
import gc
import glob
import importlib.util
import json
import os
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings

_PASSING_TROUBLE = re.compile(rb"connection broken by|Could not fetch URL|HTTP error|timed out|No space left|User for ")
_UV_NAMES = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_RETRIES": "UV_HTTP_RETRIES",
    "PIP_TIMEOUT": "UV_HTTP_TIMEOUT",
    "PIP_CLIENT_CERT": "SSL_CLIENT_CERT",
}
_NEVER_STALE = py_compile.PycInvalidationMode.UNCHECKED_HASH


def knows_minimum_age(pip):
    """An older pip would pass over that setting in silence."""
    try:
        with open(os.path.join(pip, "_internal", "cli", "cmdoptions.py"), "rb") as file:
            return b"--uploaded-prior-to" in file.read()
    except OSError:
        return False


def find_pip(spare, scratch):
    """Something to put on the path that holds pip and nothing else, or None."""
    own = importlib.util.find_spec("pip")
    found = [os.path.dirname(own.origin)] if own and own.origin else []
    found += glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled", "pip-*.whl"))
    found += glob.glob("/usr/share/python-wheels/pip-*.whl") + ([spare] if spare else [])
    if os.environ.get("PIP_UPLOADED_PRIOR_TO"):
        found = list(filter(knows_minimum_age, found))
    if not found or found[0].endswith(".whl"):
        return found[0] if found else None
    folder = os.path.join(scratch, "pip")
    os.mkdir(folder)
    os.symlink(found[0], os.path.join(folder, "pip"))
    return folder


def make_environment(folder):
    """What `venv` does, which some distributions leave out. Returns its Python and its site-packages."""
    real = os.path.realpath(sys.executable)
    python = os.path.join(folder, "bin", "python")
    os.makedirs(os.path.dirname(python))
    os.mkdir(os.path.join(folder, "lib"))
    os.symlink("lib", os.path.join(folder, "lib64"))
    os.symlink(real, python)
    with open(os.path.join(folder, "pyvenv.cfg"), "w") as file:
        home = getattr(sys, "_home", None) or os.path.dirname(real)
        file.write(f"home = {home}\ninclude-system-site-packages = false\n")
    ask = "import sysconfig; print(sysconfig.get_path('purelib'))"
    library = os.fsdecode(subprocess.check_output([python, "-I", "-c", ask])).strip()
    if not os.path.realpath(library).startswith(os.path.realpath(folder) + os.sep):
        sys.exit("ERROR: This Python cannot make a virtual environment.")
    os.makedirs(library, exist_ok=True)
    return python, library


def move_commands(source, target):
    """Each command is made to start the run's own Python, since the one that installed it will be gone."""
    os.makedirs(target, exist_ok=True)
    for name in os.listdir(source):
        path = os.path.join(source, name)
        if os.path.islink(path) or not os.path.isfile(path):
            continue
        with open(path, "rb") as file:
            data = file.read()
        lines = data.split(b"\n", 3)
        if data.startswith(b"#!/bin/sh\n'''exec'"):  # pip's form for a long path
            data = b"\n".join([b"#!/usr/bin/env python3", *lines[3:]])
        elif data.startswith(b"#!") and b"python" in lines[0]:
            data = b"\n".join([b"#!/usr/bin/env python3", *lines[1:]])
        with open(os.path.join(target, name), "wb") as file:
            file.write(data)
        os.chmod(os.path.join(target, name), 0o755)


def install_what_exists(command, pins, env):
    """Returns how many were installed. A pin may be for another system, and then the others must go on without it."""
    pip = subprocess.Popen([*command, "--", *pins], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = b""
    for line in pip.stdout:
        said = (said + line)[-100_000:]
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    if pip.wait() == 0:
        return len(pins)
    if _PASSING_TROUBLE.search(said):  # The result is kept, so it must not lack what a second try would get.
        sys.exit(1)
    if len(pins) == 1:
        return 0
    unknown = [pin for pin in pins if f"No matching distribution found for {pin}\n".encode() in said]
    parts = (
        [[pin for pin in pins if pin not in unknown]] if unknown else [pins[: len(pins) // 2], pins[len(pins) // 2 :]]
    )
    return sum(install_what_exists(command, part, env) for part in parts if part)


def mark_as_installed(folders, library):
    """uv looks for installed packages only in the environment itself. It gets their records, which own no file."""
    marks = {}
    for folder in folders:
        for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info")):
            name = re.sub(r"[._]+", "_", os.path.basename(record).partition("-")[0].lower())
            if name not in marks and os.path.isfile(os.path.join(record, "METADATA")):
                mark = marks[name] = os.path.join(library, os.path.basename(record))
                os.mkdir(mark)
                shutil.copyfile(os.path.join(record, "METADATA"), os.path.join(mark, "METADATA"))
                with open(os.path.join(mark, "RECORD"), "w") as file:
                    file.writelines(f"{os.path.basename(mark)}/{each},,\n" for each in ("METADATA", "RECORD"))
    return marks.values()


def install_with_uv(order, python, library, present, env):
    """Returns whether it went well."""
    marks = [] if order["is_rebuild"] else mark_as_installed(present, library)
    command = [order["uv"], "pip", "install", "--python", python, "--no-config", "--no-cache", "--no-progress"]
    command += [*order["uv_options"], *(["--no-deps"] if order["is_rebuild"] else [])]
    env = {name: value for name, value in env.items() if not name.startswith("UV_")}
    env.update({ours: env[theirs] for theirs, ours in _UV_NAMES.items() if env.get(theirs)})
    if env.get("PIP_FIND_LINKS"):
        env["UV_FIND_LINKS"] = ",".join(env["PIP_FIND_LINKS"].split())
    os.write(1, b"Installing with uv.\n")
    try:
        if subprocess.call([*command, "--", *order["requirements"]], env=env, stderr=subprocess.STDOUT):
            return False
    except OSError:  # It is for another system than this image.
        return False
    for mark in marks:
        if not os.path.exists(os.path.join(mark, "WHEEL")):
            shutil.rmtree(mark, ignore_errors=True)
    return True


def install_with_pip(order, python, library, present, env):
    pointer = os.path.join(library, "helse-present.pth")
    with open(pointer, "w") as file:
        file.write("\n".join(present) + "\n")
    command = [python, "-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--no-cache-dir"]
    command += ["--no-compile", "--no-warn-script-location", "--no-warn-conflicts", "--progress-bar", "off"]
    if order["python_version"]:
        command += ["--python-version", order["python_version"], "--only-binary", ":all:", "--target", library]
    if order["is_rebuild"]:
        if not install_what_exists([*command, "--no-deps", "--ignore-installed"], order["requirements"], env):
            sys.exit(1)
    elif code := subprocess.call([*command, "--", *order["requirements"]], env=env, stderr=subprocess.STDOUT):
        sys.exit(code)
    os.remove(pointer)


def compile_modules(library):
    """A run cannot keep bytecode for a set, which never changes. Test suites are most of the work, and are left out."""
    sources = []
    for folder, folders, files in os.walk(library):
        folders[:] = [name for name in folders if name != "tests"]
        sources += [os.path.join(folder, name) for name in files if name.endswith(".py")]
    sources = sorted(filter(os.path.isfile, sources), key=os.path.getsize, reverse=True)
    workers = min(os.cpu_count() or 1, 8, 1 + len(sources) // 50)
    warnings.simplefilter("ignore")
    gc.disable()
    for worker in range(workers):
        if os.fork() == 0:
            for source in sources[worker::workers]:
                with contextlib.suppress(Exception):  # Some packages hold samples that are not valid Python.
                    py_compile.compile(source, doraise=True, invalidation_mode=_NEVER_STALE)
            os._exit(0)
    for _ in range(workers):
        os.wait()


def main():
    with open(sys.argv[1]) as file:
        order = json.load(file)
    scratch = tempfile.mkdtemp(dir=order["scratch"])
    present = [order["base"]] if order["base"] else []
    if order["builds_on_interpreter"]:
        present += [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    env = dict(os.environ, PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore", PYTHONUNBUFFERED="1")
    for name in ("PYTHONPATH", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"):  # An image may set them.
        env.pop(name, None)

    python, library = make_environment(os.path.join(scratch, "environment"))
    tries_uv = order["uv"] and order["uv_options"] and not order["python_version"]
    if not (tries_uv and install_with_uv(order, python, library, present, dict(env, TMPDIR=scratch))):
        pip = find_pip(order["spare_pip"], scratch)
        if pip is None and env.get("PIP_UPLOADED_PRIOR_TO"):
            sys.exit(1 if tries_uv else "ERROR: This Python's pip is too old to honour your minimum age for packages.")
        if pip is None:
            sys.exit("ERROR: This Python has no pip, and neither has Helse's. Install pip for one of them.")
        if tries_uv:
            os.write(1, b"Trying again with pip.\n")
            python, library = make_environment(os.path.join(scratch, "second"))
        install_with_pip(order, python, library, [pip, *present], env)  # The image's own pip may be too old.

    commands = os.path.join(library, "bin")
    move_commands(commands if order["python_version"] else os.path.dirname(python), commands)
    if not order["python_version"]:
        compile_modules(library)
    shutil.move(library, order["output"])


main()
