"""Runs in an install box. Has pip install into a throwaway environment, and leaves the result in one folder.

From inside a virtual environment pip never removes or changes anything outside it, yet counts what it can import as
installed. So the interpreter's own packages are safe, and what an image already has is not fetched again.
"""

import glob
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile

_PASSING_TROUBLE = re.compile(rb"connection broken by|Could not fetch URL|HTTP error|timed out|No space left|User for ")


def find_pip(spare, scratch):
    """Something to put on the path that holds pip and nothing else."""
    own = importlib.util.find_spec("pip")
    wheels = glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled", "pip-*.whl"))
    wheels += glob.glob("/usr/share/python-wheels/pip-*.whl")
    package = os.path.dirname(own.origin) if own and own.origin else None
    if not package and wheels:
        return wheels[0]
    if not package and not spare:
        sys.exit("ERROR: This Python has no pip, and neither has Helse's. Install pip for one of them.")
    folder = os.path.join(scratch, "pip")
    os.mkdir(folder)
    os.symlink(package or spare, os.path.join(folder, "pip"))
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


def main():
    with open(sys.argv[1]) as file:
        order = json.load(file)
    scratch = tempfile.mkdtemp()
    python, library = make_environment(os.path.join(scratch, "environment"))
    present = [order["base"]] if order["base"] else []
    if order["builds_on_interpreter"]:
        present += [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    pointer = os.path.join(library, "helse-present.pth")
    with open(pointer, "w") as file:
        file.write("\n".join([*present, find_pip(order["spare_pip"], scratch)]) + "\n")

    command = [python, "-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--no-cache-dir"]
    command += ["--no-warn-script-location", "--no-warn-conflicts", "--progress-bar", "off"]
    if order["python_version"]:
        command += ["--python-version", order["python_version"], "--only-binary", ":all:", "--target", library]
    env = dict(os.environ, PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore", PYTHONUNBUFFERED="1")
    env.pop("PYTHONPATH", None)
    for name in ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"):  # An image may set them.
        env.pop(name, None)
    if order["is_rebuild"]:
        if not install_what_exists([*command, "--no-deps", "--ignore-installed"], order["requirements"], env):
            sys.exit(1)
    elif code := subprocess.call([*command, "--", *order["requirements"]], env=env, stderr=subprocess.STDOUT):
        sys.exit(code)

    os.remove(pointer)
    commands = os.path.join(library, "bin")
    move_commands(commands if order["python_version"] else os.path.dirname(python), commands)
    shutil.move(library, order["output"])


main()
