"""For the faces: workbooks and PDFs."""

from helse_desktop.files.documents.comparing import SheetPage, compare_workbooks
from helse_desktop.files.documents.reading import MAX_DOCUMENT_BYTES, PdfPage, Sheet, read_pdf_page, read_workbook
