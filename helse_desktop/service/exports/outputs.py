"""For the faces: a run's outputs."""

from helse_desktop.files.outputs.drawings import plain_svg
from helse_desktop.files.outputs.media import Kind, is_for_viewing, kind_of, media_type_of
from helse_desktop.files.outputs.pages import PICTURE_SCHEME, HtmlPage, page_of_markdown
from helse_desktop.files.outputs.reading import picture_named, read_start, text_of, without_repeats
from helse_desktop.files.outputs.saving import check_destination
from helse_desktop.files.outputs.tables import Table, for_spreadsheet, is_formula, read_table, rows_in
