"""Makes a virtual environment from the image's Python and a read-only folder of packages.

Each package is a link into that folder, so this is quick however large they are. It imports none of them.
"""

import configparser
import json
import os
import re
import shlex
import shutil
import sys
import venv
from urllib.parse import quote

_ENTRY_POINT = re.compile(r"([\w.]+)\s*:\s*([\w.]+)")
_CALL = "import sys\nimport {0} as module\nif __name__ == '__main__':\n    sys.exit(module.{1}())\n"


def names(folder):
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def write(path, data, mode=0o644):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    os.chmod(path, mode)


def write_command(path, python, code):
    """The kernel reads a first line only up to a space, and not far, so any other path is started by the shell."""
    start = f"#!{python}\n"
    if len(start) > 120 or shlex.quote(python) != python:
        start = f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n"
    write(path, os.fsencode(start) + code, 0o755)


def moved(text, real, project):
    """`text`, with each path under `real` changed to the same one under `project`."""
    if real == project:
        return text
    spellings = "|".join(map(re.escape, {real, real.replace("\\", "\\\\"), real.replace("\\", "/"), quote(real)}))
    return re.sub(rf"(?:{spellings})([^'\"\r\n]*)", lambda found: project + re.sub(r"\\+", "/", found[1]), text)


def add_packages(order, library):
    for path, text in order["files"].items():
        text = moved(text, order["real_project"], order["project"])
        write(os.path.join(library, path), text.encode("utf-8", "surrogateescape"))
    for name in names(order["library"]):
        source, target = os.path.join(order["library"], name), os.path.join(library, name)
        if source == order["commands"] or name == "__pycache__" or os.path.lexists(target):
            continue
        if name.endswith(".dist-info") and os.path.isdir(source):  # uv does not count one that is a link.
            os.mkdir(target)
            for part in names(source):
                os.symlink(os.path.join(source, part), os.path.join(target, part))
        else:
            os.symlink(source, target)


def add_commands(source_folder, folder, python):
    for name in names(source_folder):
        source, target = os.path.join(source_folder, name), os.path.join(folder, name)
        if os.path.lexists(target) or not os.path.isfile(source) or not os.access(source, os.R_OK):
            continue
        with open(source, "rb") as file:
            first = file.readline(1000)
            second = file.readline(1000) if first == b"#!/bin/sh\n" else b""
            if second.startswith(b"'''exec'"):
                file.readline()
                write_command(target, python, file.read())
            elif first.startswith(b"#!") and b"python" in first:
                write_command(target, python, file.read())
            else:
                os.symlink(source, target)


def add_own_commands(files, folder, python):
    for text in (text for path, text in files.items() if path.endswith("/entry_points.txt")):
        points = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
        points.optionxform = str
        try:
            points.read_string(text)
        except configparser.Error:
            continue
        for section in {"console_scripts", "gui_scripts"}.intersection(points.sections()):
            for name, value in points[section].items():
                found, target = _ENTRY_POINT.match(value), os.path.join(folder, name)
                if found and "/" not in name and not os.path.lexists(target):
                    write_command(target, python, _CALL.format(*found.groups()).encode())


def main():
    with open(sys.argv[1]) as file:
        order = json.load(file)
    folder, python = os.path.realpath(order["prefix"]), os.path.join(order["prefix"], "bin", "python")
    venv.EnvBuilder(symlinks=True).create(folder)
    commands = os.path.join(folder, "bin")
    add_packages(order, os.path.join(folder, "lib", names(os.path.join(folder, "lib"))[0], "site-packages"))
    add_own_commands(order["files"], commands, python)
    add_commands(order["commands"], commands, python)

    # In a container /project is a second set of mounts, and so has an empty folder of its own here.
    twin = os.path.join("/project", os.path.relpath(order["prefix"], order["project"]))
    if os.path.ismount(twin) and not names(twin):
        shutil.copytree(folder, twin, symlinks=True, dirs_exist_ok=True)


main()
