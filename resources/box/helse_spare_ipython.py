"""Lends Helse's own IPython to a Python that has none."""

import os
import sys

_NEEDS = (3, 11)


def install():
    """It comes last, so whatever the box has is found first."""
    spare = os.environ["HELSE_SPARE_IPYTHON"]
    if sys.version_info >= _NEEDS and spare not in sys.path:
        sys.path.append(spare)
