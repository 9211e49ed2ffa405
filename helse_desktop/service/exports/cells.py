"""For the faces: cells as text, and notebooks."""

from helse_desktop.auditing.cells import CODE, MARK, Cell, has_cells, is_mark, split_cells
from helse_desktop.auditing.notebooks import (
    MAX_NOTEBOOK_BYTES,
    cells_text,
    is_notebook,
    notebook_json,
    read_notebook,
    with_cells,
)
