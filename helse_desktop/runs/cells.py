"""Which code runs as cells, and what a box needs to run them and to keep their variables."""

from __future__ import annotations

import asyncio
import json
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from helse_desktop.auditing.cells import CODE, has_cells, split_cells
from helse_desktop.auditing.notebooks import is_notebook, read_notebook, with_cells
from helse_desktop.auditing.python.magics import needs_ipython
from helse_desktop.base.errors import InputError

if TYPE_CHECKING:
    from helse_desktop.base.home import Home
    from helse_desktop.runs.launch import BoxFiles
    from helse_desktop.runs.plan import Plan, Request, Script

_HOOKS = ("helse_cell", "helse_interpreter", "helse_ipython", "helse_installs", "helse_spare_ipython")
_DATA_LIBRARIES = (
    "pandas|polars|numpy|scipy|sklearn|statsmodels|sympy|xarray|pyarrow|duckdb|geopandas|networkx|torch"
    "|matplotlib|seaborn|plotly|altair|bokeh|PIL|openpyxl|csv|statistics"
)
_IMPORTS_DATA = re.compile(rf"(?m)^(?:from|import(?: [\w. ]+,)*) +(?:{_DATA_LIBRARIES})\b")
# Such a script counts on Python's exit, on its file, or on its box being its own.
_NEEDS_AN_END = re.compile(r"\b(?:atexit|__del__|__file__|tempfile|subprocess|serve_forever|flask|dash|streamlit)\b")
_SHOWS_BY_IPYTHON = re.compile(r"(?m)^\s*(?:from|import) +IPython\b")


def as_cells_if_need_be(request: Request, script: Script) -> tuple[Script, list[str]]:
    """With the notice about it, if it looks like a plain script."""
    is_asked_for = request.keeps_variables or is_notebook(script.name)
    if not script.language.traits.has_cells:
        if is_asked_for:
            raise InputError(f"Only Python runs as a cell, and this is {script.language.label}.")
        return script, []
    if is_notebook(script.name):
        original = None if has_cells(request.code) else request.code
        return replace(script, is_cell=True, is_analysis=True, notebook=original), []
    if is_asked_for:
        return replace(script, is_cell=True), []
    if needs_ipython(script.code) or (script.path is None and has_cells(script.code)):
        notice = "The code is written for a notebook, so IPython runs it."
        return replace(script, is_cell=True, is_analysis=script.path is None), [notice]
    is_analysis = script.path is None and _IMPORTS_DATA.search(script.code) and not _NEEDS_AN_END.search(script.code)
    return replace(script, is_analysis=bool(is_analysis)), []


def order_of(script: Script) -> bytes:
    """What resources/box/helse_ipython.py reads. The box gets the cells as the audit has split them."""
    notebook = None
    if is_notebook(script.name):
        notebook = with_cells(script.code, read_notebook(script.notebook, script.name) if script.notebook else None)
        for stored in notebook["cells"]:
            stored.update({"outputs": [], "execution_count": None} if stored["cell_type"] == CODE else {})
    cells = [
        {"index": index, "source": cell.source, "may_fail": cell.may_fail}
        for index, cell in enumerate(split_cells(script.code))
        if cell.kind == CODE and cell.source.strip()
    ]
    return json.dumps({"name": script.name, "cells": cells, "notebook": notebook}).encode()


def launcher_for(plan: Plan, box_files: BoxFiles) -> tuple[str, ...]:
    """What goes between the interpreter and the script's file. It is nothing for an ordinary run."""
    script, paths = plan.script, box_files.box.paths
    if not (script.is_cell or plan.keeps_interpreter):
        return ()
    box_files.set({"HELSE_INSTALLS": f"{paths.tmp}/.helse/python"})
    if script.path and plan.script_home and script.path.is_relative_to(plan.script_home):
        box_files.set({"HELSE_SCRIPT": f"{paths.project}/{script.path.relative_to(plan.script_home).as_posix()}"})
    if script.follows:  # The interpreter is there already.
        return ()
    for name in _HOOKS:
        box_files.add_hook_file(f"{name}.py")
    return f"{box_files.hooks_folder}/helse_cell.py", "first" if plan.keeps_interpreter else "once"


async def lend_ipython(home: Home, plan: Plan, box_files: BoxFiles) -> None:
    is_wanted = plan.script.language.traits.has_cells and _SHOWS_BY_IPYTHON.search(plan.script.code)
    if not (is_wanted or plan.script.is_cell or plan.keeps_interpreter):
        return
    spare = f"{box_files.box.paths.support}/ipython.zip"
    box_files.set({"HELSE_SPARE_IPYTHON": spare})
    if is_wanted:
        box_files.add_python_hook("helse_spare_ipython")
    if not plan.script.follows and not await box_files.box.has(spare):
        from helse_desktop.boxes.packages.spare_ipython import spare_ipython

        box_files.files[spare] = await asyncio.to_thread(spare_ipython, home)
