"""Which of the packages that a script imports its level lacks. They are only ever suggested."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.auditing.distributions import distribution_of, package_key
from helse_desktop.boxes.packages.cache import PackageCache
from helse_desktop.boxes.packages.interpreters import local_python, python_of, top_dependencies
from helse_desktop.boxes.packages.inventory import library_folders, python_names
from helse_desktop.boxes.packages.science import SCIENCE, science_key
from helse_desktop.boxes.python.environment import find_environment
from helse_desktop.boxes.toolchain import find_toolchain
from helse_desktop.model.languages import NPM_PREFIX, Installer, Language
from helse_desktop.model.policy import Policy

# What the default image holds: the science libraries, what they depend on, and Python's own installers.
IN_DEFAULT_IMAGE = (
    *SCIENCE,
    *("contourpy", "cycler", "fonttools", "joblib", "kiwisolver", "packaging", "pillow", "pyparsing"),
    *("python-dateutil", "six", "threadpoolctl", "pip", "setuptools", "wheel"),
)
# One that an earlier release built lacks these, and stays in use.
IN_CURRENT_IMAGE = (
    *("ipython", "openpyxl", "plotly", "pytest", "requests", "seaborn"),
    *("certifi", "charset-normalizer", "idna", "pygments", "urllib3"),
)


@dataclass(frozen=True)
class Suggestions:
    missing: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()  # the image, or another package of the run, may have them
    science_would_help: bool = False


def suggest(
    needed: Sequence[str],
    language: Language,
    policy: Policy,
    project: Path | None,
    cache: PackageCache,
    environ: Mapping[str, str],
    *,
    image_is_current: bool,
) -> Suggestions:
    """`needed` is the audit's list, and `project` is None when the run does not see one."""
    is_local = policy.level.traits.uses_host_tools
    is_known = is_local or policy.has_default_image
    present = [package.removeprefix(NPM_PREFIX) for package in policy.packages]
    of_npm = (name for name in needed if language.traits.installer is Installer.NPM or name.startswith(NPM_PREFIX))
    present += [n for n in of_npm if project and (project / "node_modules" / n.removeprefix(NPM_PREFIX)).exists()]
    if language.traits.installer is Installer.PIP:
        present += _python_packages(project, cache, environ, is_local=is_local)
        present += IN_DEFAULT_IMAGE if is_known and not is_local else ()
        present += IN_CURRENT_IMAGE if policy.has_default_image and image_is_current else ()
    keys = set(map(package_key, (*present, *policy.packages)))
    lacking = tuple(name for name in needed if package_key(name) not in keys)
    if not is_known or policy.packages:
        return Suggestions(unknown=lacking)
    return Suggestions(lacking, science_would_help=is_local and any(package_key(name) in SCIENCE for name in lacking))


def _python_packages(
    project: Path | None, cache: PackageCache, environ: Mapping[str, str], *, is_local: bool
) -> Iterable[str]:
    dependencies = top_dependencies(project, environ)
    own = find_environment(project, dependencies, environ)
    folders = [own.library] if own and own.library else []
    if is_local:
        folders += library_folders(python_of(find_toolchain(project, dependencies, environ), project))
        folders.append(cache.files(science_key(local_python(project, dependencies, environ))))
    # By module too, since `cv2` comes from any of four distributions.
    return [each for name in python_names(folders) for each in (name, distribution_of(name)) if each]
