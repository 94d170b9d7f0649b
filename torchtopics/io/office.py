"""The text of a PDF or a Word document."""

import io
import re

from torchtopics.io.files import File, import_extra, parsing

SUFFIXES = (".pdf", ".docx")
_BROKEN_WORD = re.compile(r"(?<=\w)-\n(?=[^\W\dA-Z])")


def _pdf_text(file: File) -> str:
    pypdf = import_extra("pypdf", "documents")
    with parsing(file.name, "a PDF"):
        pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(file.read())).pages]
    return _BROKEN_WORD.sub("", "\n".join(pages))


def _word_text(file: File) -> str:
    """Every paragraph of the body, those in tables too, with tracked changes as if they were accepted."""
    docx = import_extra("docx", "documents")
    with parsing(file.name, "a Word document"):
        paragraphs = docx.Document(file.zipped()).element.body.xpath(".//w:p[not(ancestor::w:p)]")
        runs = (
            each.xpath(".//w:r[not(ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'])]")
            for each in paragraphs
        )
        return "\n\n".join("".join(run.text for run in each) for each in runs)


def office_text(file: File) -> str:
    return _pdf_text(file) if file.suffix == ".pdf" else _word_text(file)
