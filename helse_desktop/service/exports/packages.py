"""For the faces: packages."""

from helse_desktop.boxes.packages.cache import PackageSet
from helse_desktop.boxes.packages.science import SCIENCE
from helse_desktop.model.languages import NPM_PREFIX
