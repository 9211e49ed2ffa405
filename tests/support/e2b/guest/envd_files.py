"""envd's calls on files, under their names in the protocol."""

import base64
import grp
import os
import pwd
import shutil
import stat
from datetime import UTC, datetime


class Refusal(Exception):
    """A Connect error's code and message."""


def resolve(path, user):
    return os.path.normpath(os.path.join(user.pw_dir, path.removeprefix("~/") if path != "~" else ""))


def Read(request, user):
    path = resolve(request["path"], user)
    if os.path.isdir(path):
        raise Refusal("invalid_argument", f"path '{path}' is a directory")
    with open(path, "rb") as file:
        return {"data": base64.b64encode(file.read()).decode()}


def Write(request, user):
    path = resolve(request["path"], user)
    _make_folders(os.path.dirname(path), user)
    with open(path, "wb") as file:
        file.write(base64.b64decode(request["data"]))
    os.chown(path, user.pw_uid, user.pw_gid)
    return {"name": os.path.basename(path), "path": path, "type": "file"}


def Stat(request, user):
    return {"entry": _entry(resolve(request["path"], user))}


def ListDir(request, user):
    def walk(folder, depth):
        for name in sorted(os.listdir(folder)):
            yield _entry(path := os.path.join(folder, name))
            if depth > 1 and os.path.isdir(path) and not os.path.islink(path):
                yield from walk(path, depth - 1)

    return {"entries": list(walk(resolve(request["path"], user), request.get("depth", 1)))}


def MakeDir(request, user):
    if os.path.isdir(path := resolve(request["path"], user)):
        raise Refusal("already_exists", f"directory already exists: {path}")
    _make_folders(path, user)
    return {"entry": _entry(path)}


def Move(request, user):
    _make_folders(os.path.dirname(target := resolve(request["destination"], user)), user)
    os.rename(resolve(request["source"], user), target)
    return {"entry": _entry(target)}


def Remove(request, user):
    if os.path.isdir(path := resolve(request["path"], user)) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def _make_folders(path, user):
    if not os.path.isdir(path):
        _make_folders(os.path.dirname(path), user)
        try:
            os.mkdir(path)
        except FileExistsError:
            return
        os.chown(path, user.pw_uid, user.pw_gid)


def _entry(path):
    facts = os.lstat(path)
    return {
        "name": os.path.basename(path),
        "path": path,
        "type": "FILE_TYPE_DIRECTORY" if os.path.isdir(path) else "FILE_TYPE_FILE",
        "size": str(facts.st_size),
        "mode": stat.S_IMODE(facts.st_mode),
        "permissions": stat.filemode(facts.st_mode),
        "owner": pwd.getpwuid(facts.st_uid).pw_name,
        "group": grp.getgrgid(facts.st_gid).gr_name,
        "modifiedTime": datetime.fromtimestamp(facts.st_mtime, UTC).isoformat(),
        **({"symlinkTarget": os.path.realpath(path)} if os.path.islink(path) else {}),
    }
