"""For the faces: packages."""

from helse_desktop.boxes.packages.cache import PackageSet
from helse_desktop.boxes.packages.requirements import NPM_PREFIX
from helse_desktop.boxes.packages.science import SCIENCE
