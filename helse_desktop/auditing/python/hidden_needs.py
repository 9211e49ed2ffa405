"""What Python code needs without saying so: a screen, or a package that pandas imports only when it is used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from helse_desktop.auditing.report import Report
from helse_desktop.auditing.tables import by_word, words
from helse_desktop.auditing.values import Value

_WINDOW_CALLS = words("cv2.imshow cv2.namedWindow cv2.selectROI")
_EXCEL_CALLS = words("read_excel ExcelFile ExcelWriter to_excel")
_BY_ENGINE = by_word(
    ("openpyxl", "openpyxl"),
    ("xlsxwriter", "XlsxWriter"),
    ("xlrd .xls", "xlrd"),
    ("odf .ods", "odfpy"),
    ("pyxlsb .xlsb", "pyxlsb"),
    ("calamine", "python-calamine"),
    ("fastparquet", "fastparquet"),
)
_BY_CALL = by_word(
    (" ".join(_EXCEL_CALLS), "openpyxl"),
    ("read_parquet to_parquet read_feather to_feather read_orc", "pyarrow"),
    ("read_html read_xml", "lxml"),
    ("read_hdf to_hdf", "tables"),
    ("to_markdown", "tabulate"),
)


def note_call(
    report: Report, name: str, method: str, arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> None:
    """`name` is the function's full name, if that is known."""
    if name in _WINDOW_CALLS:
        report.add("needs-screen", name)
    last = name.rpartition(".")[2] or method
    if last not in _BY_CALL or not (name.startswith("pandas.") or last.startswith("to_")):
        return
    file = arguments[0].text if arguments else ""
    if last == "to_excel" and arguments and arguments[0].name:  # A writer, which has chosen already.
        return
    engine = keywords["engine"].text if "engine" in keywords else "." + file.rpartition(".")[2].lower()
    report.need("packages", _BY_ENGINE.get(engine, _BY_CALL[last]))
