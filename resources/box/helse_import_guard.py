"""Holds the user's code to the allowed imports while it runs. What a library imports for itself is left alone.

It keeps an honest script to its list. It is no barrier to a hostile one: the sandbox is.
"""

import builtins
import importlib
import os
import sys

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class _Guard:
    def __init__(self, allowed, user_folders):
        self._listed = ", ".join(allowed)
        self._allowed = [name.lower() + "." for name in [*allowed, "__future__", "__main__"]]
        self._user_folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in user_folders)
        self._standard_library = os.path.join(os.path.dirname(os.path.realpath(os.__file__)), "")
        self._files = {}

    def refusal(self, name, members, frame):
        """The error for importing `name` from `frame`, or None."""
        if not isinstance(name, str) or self._is_allowed(name) or not self._is_users_frame(frame):
            return None
        if members and all(self._is_allowed(f"{name}.{member}") for member in members):
            return None
        if self._is_users_module(name.partition(".")[0]):
            return None
        return ImportError(f"{name} is not among the allowed imports ({self._listed})", name=name)

    def _is_allowed(self, name):
        return (name.lower() + ".").startswith(tuple(self._allowed))

    def _is_users_frame(self, frame):
        # Text given to `exec` or `eval` belongs to whoever ran it.
        while frame.f_code.co_filename.startswith("<") and not frame.f_code.co_filename.startswith("<frozen "):
            if frame.f_back is None:  # `python -c`, which is how libraries start their workers
                return False
            frame = frame.f_back
        return self._is_users_file(frame.f_code.co_filename)

    def _is_users_file(self, name):
        if name not in self._files:
            path = os.path.realpath(name)
            self._files[name] = (
                not name.startswith("<")
                and path.startswith(self._user_folders)
                and not path.startswith(self._standard_library)
                and _LIBRARY_FOLDERS.isdisjoint(path.split(os.sep))
            )
        return self._files[name]

    def _is_users_module(self, name):
        """Asks where it would come from: a project folder called `os` must not let the real one in."""
        if name in sys.modules:
            spec = getattr(sys.modules[name], "__spec__", None)
        else:
            specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next((found for found in specs if found), None)
        if spec is None:
            return False
        places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
        return bool(places) and all(self._is_users_file(place) for place in places)


def _comes_from_c(frame, module_globals, module_locals, members):
    """C code has no frame, so `time.strptime` loading `_strptime` looks like its caller's import, but for this."""
    return (
        members == []
        and module_globals is module_locals is frame.f_globals
        and "__import__" not in frame.f_code.co_names + frame.f_code.co_consts
    )


def install():
    allowed = [name.strip() for name in os.environ.get("HELSE_ALLOWED_IMPORTS", "").split(",") if name.strip()]
    if not allowed:
        return
    guard = _Guard(allowed, [folder for folder in os.environ.get("HELSE_USER_CODE", "").split("\n") if folder])
    real_import, real_import_module = builtins.__import__, importlib.import_module

    def guarded_import(name, globals=None, locals=None, fromlist=(), level=0):
        frame = sys._getframe().f_back
        try:
            if frame and not level and not _comes_from_c(frame, globals, locals, fromlist):
                refusal = guard.refusal(name, fromlist, frame)
                if refusal:
                    raise refusal
            return real_import(name, globals, locals, fromlist, level)
        except BaseException as error:
            error.__traceback__ = error.__traceback__.tb_next  # the user's traceback shows no frame of ours
            raise

    def guarded_import_module(name, package=None):
        frame = sys._getframe().f_back
        try:
            is_relative = isinstance(name, str) and name.startswith(".") and package
            refusal = frame and guard.refusal(package + name.rstrip(".") if is_relative else name, (), frame)
            if refusal:
                raise refusal
            return real_import_module(name, package)
        except BaseException as error:
            error.__traceback__ = error.__traceback__.tb_next
            raise

    builtins.__import__ = importlib.__import__ = guarded_import
    importlib.import_module = guarded_import_module
