"""Notebooks as Jupyter writes them."""

import nbformat
from nbformat import v4


def notebook(*sources, markdown=""):
    cells = [*([v4.new_markdown_cell(markdown)] if markdown else []), *map(v4.new_code_cell, sources)]
    return nbformat.writes(v4.new_notebook(cells=cells))
