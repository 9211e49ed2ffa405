"""For the faces: the pages of runs."""

from helse_desktop.runs.pages.entrance import USER as PROXY_USER
from helse_desktop.runs.pages.site import Site
