"""What Helse writes for a spreadsheet stays text, and numbers stay numbers."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.files.outputs.tables import for_spreadsheet


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-1+1", "-1-1", "@SUM(A1)", " =1", "-e1x", "-E1"])
def test_a_formula_stays_text(cell):
    assert for_spreadsheet([[cell]]) == f"'{cell}"


@given(st.integers().map(str) | st.decimals(allow_nan=False).map(str) | st.floats(allow_infinity=False).map(str))
def test_a_number_stays_as_it_is(number):
    assert for_spreadsheet([[number]], ",") == number


@given(st.lists(st.lists(st.text('=+-@a1," \t\r\n'), min_size=1), min_size=1), st.sampled_from(",\t"))
def test_every_cell_is_read_back_as_one_cell_and_none_is_computed(rows, delimiter):
    read = list(csv.reader(io.StringIO(for_spreadsheet(rows, delimiter), newline=""), delimiter=delimiter))
    assert [[cell.removeprefix("'") for cell in row] for row in read] == rows
    assert not any(cell.lstrip().startswith(("=", "@")) for row in read for cell in row)
