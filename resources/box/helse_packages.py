"""Puts the packages that Helse installed on the path: after the standard library, as any installed package is."""

import os
import site
import sys


def install():
    first = [folder for folder in os.environ.get("HELSE_PACKAGES", "").split("\n") if folder]
    spare = [folder for folder in os.environ.get("HELSE_SPARE_PACKAGES", "").split("\n") if folder]
    own = [number for number, folder in enumerate(sys.path) if folder.endswith(("site-packages", "dist-packages"))]
    start = own[0] if own else len(sys.path)
    later = sys.path[start:]
    del sys.path[start:]
    for folder in first:
        site.addsitedir(folder)  # Unlike PYTHONPATH, this honours a package's .pth files.
    sys.path += later
    for folder in spare:
        site.addsitedir(folder)
