from PySide6.QtWidgets import QApplication

from helse_desktop.files.table_page import table_page
from helse_desktop.ui.review.table_view import TableView, summary_of


def test_a_copied_cell_is_no_formula(ui):
    view = TableView()
    ui.show(view, 400, 200)
    view.show_table(table_page(b"a,b\n1,2\n", b"a,b\n1,2\n=1+1,-5\n"))
    for column, copied in enumerate(["'=1+1", "-5"]):
        view.setCurrentIndex(view.model().index(0, column))
        ui.press(view, "Ctrl+C")
        assert QApplication.clipboard().text() == copied
    QApplication.clipboard().clear()


def test_the_summary_of_a_wide_table_names_the_columns_that_changed():
    table = table_page(b"id,b,c,d,e,f\n1,2,3,4,5,6\n", b"id,b,c,d,e,f\n1,2,3,4,5,7\n")
    assert summary_of(table) == "1 row changed. Cells changed in f"
