"""A Jupyter notebook as a text of cells, and that text as a notebook again."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections import defaultdict
from typing import Any

from helse_desktop.auditing.cells import CODE, MARK, Cell, has_cells, join_cells, split_cells
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, normalise_newlines, printable
from helse_desktop.model.languages import USUAL

MAX_NOTEBOOK_BYTES = 64 * 1024 * 1024
MAX_CELLS = 10_000

Notebook = dict[str, Any]
_MAY_FAIL_TAG = "raises-exception"
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": USUAL.value}


def is_notebook(name: str) -> bool:
    return name.strip().lower().endswith(".ipynb")


def cells_text(text: str, name: str) -> str:
    """The text of a notebook's cells. One that is in that form already, as from the editor or history, stays."""
    if has_cells(text):
        return text
    if f"\n{MARK}" in text and not text.lstrip("\ufeff \r\n").startswith(("{", "<")):
        raise InputError(f"{printable(name)} has text above its first cell.", f"Start it with the line {MARK}")
    cells = [_cell_of(stored) for stored in read_notebook(text, name)["cells"]]
    return join_cells(cells) or f"{MARK}\n"


def read_notebook(text: str, name: str) -> Notebook:
    """In version 4 of the format. Raises InputError."""
    name = printable(name)
    if len(text) > MAX_NOTEBOOK_BYTES:
        limit = format_size(MAX_NOTEBOOK_BYTES)
        raise InputError(f"{name} is too large: the limit for a notebook is {limit}.", "Clear its outputs in Jupyter.")
    try:
        notebook = _current(json.loads(text.removeprefix("\ufeff"), strict=False))
        cells, metadata = notebook["cells"], notebook.setdefault("metadata", {})
        if len(cells) > MAX_CELLS:
            raise InputError(f"{name} has {len(cells):,} cells, and the limit is {MAX_CELLS:,}.", "Split it up.")
        language = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get("name")
        notebook["cells"] = [stored for stored in cells if _cell_of(stored)]
    except json.JSONDecodeError as error:
        cause = "it holds a merge conflict" if "\n<<<<<<< " in text else f"line {error.lineno} is not valid JSON"
        raise InputError(f"{name} is damaged: {cause}.", "Restore it, or save it again from Jupyter.") from error
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError, AssertionError) as error:
        problem = f"{name} is damaged: it does not hold cells as a notebook does."
        raise InputError(problem, "Restore it, or save it again from Jupyter.") from error
    if language and not str(language).lower().startswith(("python", "ipython")):
        raise InputError(f"{name} is a notebook for {printable(str(language)[:40])}. Helse runs Python notebooks.")
    return notebook


def with_cells(text: str, original: Notebook | None) -> Notebook:
    """The notebook that holds the cells of `text`. One that has not changed keeps its outputs and all else."""
    notebook = original or {"metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    stored: list[Notebook] = notebook.get("cells", [])
    places = defaultdict(list)
    for place, cell in reversed(list(enumerate(map(_cell_of, stored)))):
        places[cell.kind, cell.source].append(place)
    cells = split_cells(text)
    found = [same.pop() if (same := places[cell.kind, cell.source]) else None for cell in cells]
    unused, made, place = set(range(len(stored))) - set(found), [], -1
    for cell, match in zip(cells, found, strict=True):
        if match is None and place + 1 in unused and _cell_of(stored[place + 1]).kind == cell.kind:
            unused.remove(match := place + 1)  # It was edited, and keeps its id, its metadata and its attachments.
        place = place if match is None else match
        made.append(_stored(cell, {} if match is None else stored[match]))
        if match is None and notebook.get("nbformat_minor", 0) in range(5, 100):
            made[-1]["id"] = hashlib.sha256(ascii((len(made), len(stored), cell.source)).encode()).hexdigest()[:8]
    return {"cells": made} | notebook | {"cells": made}


def notebook_json(notebook: Notebook) -> str:
    """As Jupyter lays it out."""
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _current(notebook: Notebook) -> Notebook:
    if "worksheets" not in notebook:
        return notebook
    from nbformat import v3, v4

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        old = v3.to_notebook_json({"metadata": {}, "nbformat_minor": 0} | notebook)  # type: ignore[no-untyped-call]
        upgraded: Notebook = json.loads(json.dumps(v4.upgrade(old, 3, 0)))  # type: ignore[no-untyped-call]
    return upgraded


def _cell_of(stored: Notebook) -> Cell:
    kind = stored["cell_type"] if stored["cell_type"] in (CODE, "markdown") else "raw"
    may_fail = kind == CODE and _MAY_FAIL_TAG in (stored.get("metadata", {}).get("tags") or ())
    return Cell(normalise_newlines("".join(stored.get("source", ""))), kind, may_fail)


def _stored(cell: Cell, earlier: Notebook) -> Notebook:
    if earlier and _cell_of(earlier) == Cell(cell.source, cell.kind, cell.may_fail):
        return earlier
    metadata = dict(earlier.get("metadata", {}))
    tags = [tag for tag in metadata.pop("tags", None) or () if tag != _MAY_FAIL_TAG] + [_MAY_FAIL_TAG] * cell.may_fail
    results: Notebook = {"execution_count": None, "outputs": []} if cell.kind == CODE else {}
    fresh = {"cell_type": cell.kind, "metadata": metadata | ({"tags": tags} if tags else {}), **results}
    return earlier | fresh | {"source": cell.source.splitlines(keepends=True)}
