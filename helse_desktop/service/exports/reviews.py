"""For the faces: a review."""

from helse_desktop.files.change_set import EntryKind, FileChange, Outcome, is_file, parents_of
from helse_desktop.files.merge_page import MergePage
from helse_desktop.files.merging import Picks
from helse_desktop.files.pages import DiffPage, PageKind, describe
from helse_desktop.files.rename_summary import summary_of_renames
from helse_desktop.files.selection import Resolution
from helse_desktop.files.table_page import TablePage
from helse_desktop.files.text_merge import Pick
from helse_desktop.files.text_page import ADDED, CONTEXT, HEADER, REMOVED, Row, TextPage, changed_words, text_page
