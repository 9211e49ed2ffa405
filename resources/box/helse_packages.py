"""Puts Python's packages in order: the project's code, what the run asked for, the project's environment, the image.

All of them come after the standard library, as any installed package does.
"""

import os
import site
import sys
from _frozen_importlib_external import PathFinder, spec_from_file_location

_LIBRARIES = ("site-packages", "dist-packages")


def _listed(variable):
    return [line for line in os.environ.get(variable, "").split("\n") if line]


def _is_under(path, folders):
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))


class _ProjectFirst:
    """Finds a module in the project when the one that Python would import is from a package that Helse added."""

    def __init__(self, project, added):
        self._project = project
        self._added = added
        self._published = dict(line.split("=") for line in _listed("HELSE_OWN_MODULES"))

    def is_own(self, path):
        return _is_under(path, [self._project]) and not any(name in path for name in _LIBRARIES)

    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and _is_under(spec.origin, self._added):
            return next((own for own in self._others(name, path) if own and self.is_own(own.origin or "")), spec)
        return spec

    def find_distributions(self, context):
        """So that the project's version and entry points are its own too."""
        from importlib.metadata import DistributionFinder

        path = [folder for folder in context.path if not _is_under(folder, self._added)]
        wanted = (context.name or "").lower().replace("_", "-").replace(".", "-")
        if wanted not in _listed("HELSE_OWN_PACKAGES"):
            return iter(())
        return PathFinder.find_distributions(DistributionFinder.Context(name=wanted, path=path))

    def _others(self, name, path):
        yield PathFinder.find_spec(name, [folder for folder in path or sys.path if self.is_own(folder)])
        for finder in sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]:  # Some editable installs add one.
            yield finder.find_spec(name, path) if hasattr(finder, "find_spec") else None
        if name in self._published:
            yield PathFinder.find_spec(name, [os.path.normpath(f"{self._project}/{self._published[name]}")])


class _FromTheImage:
    """The last resort. These folders stay off sys.path, or `pip freeze` would list them as the environment's."""

    def __init__(self, folders):
        self._folders = folders
        self._own = [line.partition("=")[0] for line in _listed("HELSE_OWN_MODULES")]

    def find_spec(self, name, path=None, target=None):
        return PathFinder.find_spec(name, self._folders) if path is None and name not in self._own else None

    def find_distributions(self, context):
        if not context.name or "path" in vars(context):
            return iter(())
        return PathFinder.find_distributions(type(context)(name=context.name, path=self._folders))


class _InTheCopy:
    """Stands in for the finder of an editable install, which names the real project."""

    def __init__(self, finder, move):
        self._finder = finder
        self._move = move

    def find_spec(self, name, path=None, target=None):
        spec = self._finder.find_spec(name, path, target)
        if spec and spec.origin and self._move(spec.origin) != spec.origin:
            return spec_from_file_location(name, self._move(spec.origin))
        return spec


def _follow_the_copy(real, project):
    """An editable install names the real project. Where the copy has another path, it is the copy that is meant."""

    def move(path):
        is_code = _is_under(path, [real]) and not _is_under(path, [project, sys.prefix, sys.base_prefix])
        return project + path[len(real) :] if is_code else path

    sys.path[:] = map(move, sys.path)
    for number, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", ""):
            sys.meta_path[number] = _InTheCopy(finder, move)


def install():
    first, spare = _listed("HELSE_PACKAGES"), _listed("HELSE_SPARE_PACKAGES")
    if first and os.environ.pop("HELSE_PACKAGES_FOR_ONE", ""):
        # They are an agent's own. In the commands that it runs, the project's versions come first.
        os.environ.update(HELSE_PACKAGES="", HELSE_SPARE_PACKAGES="\n".join(first + spare))
    project, real = os.environ.get("HELSE_OWN_CODE"), os.environ.get("HELSE_REAL_PROJECT")
    if project and real:
        _follow_the_copy(real, project)
    start = next((number for number, folder in enumerate(sys.path) if folder.endswith(_LIBRARIES)), len(sys.path))
    later = sys.path[start:]
    if os.path.realpath(sys.prefix) == os.path.realpath(os.environ.get("HELSE_ENVIRONMENT", "/none")):
        sys.meta_path.append(_FromTheImage(_listed("HELSE_IMAGE_PACKAGES")))
    added = first + spare
    if "HELSE_HAS_IMAGE" in os.environ and sys.prefix == sys.base_prefix and "HELSE_ENVIRONMENT" not in os.environ:
        added += [folder for folder in later if folder.endswith(_LIBRARIES)]
    own = []
    if project:
        finder = _ProjectFirst(project, added)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
        own = [folder for folder in later if first and finder.is_own(folder)]
    sys.path[start:] = own
    for folder in first:
        site.addsitedir(folder)  # Unlike PYTHONPATH, this honours a package's .pth files.
    sys.path += [folder for folder in later if folder not in own]
    for folder in spare:
        site.addsitedir(folder)
