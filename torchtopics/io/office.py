"""The text of a PDF or a Word document."""

import io
import re
from typing import Any

from torchtopics.io.files import File, import_extra, parsing

SUFFIXES = (".pdf", ".docx")
_NOTES = "/footnotes", "/endnotes"
_BROKEN_WORD = re.compile(r"(?<=\w)-\n(?=[^\W\dA-Z])")


def _pdf_text(file: File, as_before_7: bool) -> str:
    pypdf = import_extra("pypdf", "documents")
    with parsing(file.name, "a PDF"):
        reader = pypdf.PdfReader(io.BytesIO(file.read()))
        if as_before_7 and "AES" in str(reader.trailer.get("/Encrypt", {}) and reader.trailer["/Encrypt"]):
            raise ValueError("it uses AES")
        pages = [page.extract_text() for page in reader.pages]
    return _BROKEN_WORD.sub("", "\n".join(pages))


def _word_text(file: File, as_before_7: bool) -> str:
    """Every paragraph of the body, its tables, text boxes and notes. Tracked changes count as accepted."""
    docx = import_extra("docx", "documents")
    with parsing(file.name, "a Word document"):
        document = docx.Document(file.zipped())
        related = (each.target_part for each in document.part.rels.values() if each.reltype.endswith(_NOTES))
        notes = [] if as_before_7 else [docx.oxml.parse_xml(part.blob) for part in related]
        paragraphs: dict[Any, list[str]] = {}
        for root in document.element.body, *notes:
            for each in root.iter(docx.oxml.ns.qn("w:p")):
                outer = each.xpath("ancestor::w:p") if as_before_7 else []
                paragraphs.setdefault([*outer, each][0], [])
            for run in root.iter(docx.oxml.ns.qn("w:r")):
                homes = run.xpath("ancestor::w:p")
                if homes and not run.xpath("ancestor::w:moveFrom or ancestor::*[local-name()='Fallback']"):
                    paragraphs[homes[0 if as_before_7 else -1]].append(run.text)
        return "\n\n".join(map("".join, paragraphs.values()))


def office_text(file: File, as_before_7: bool = False) -> str:
    return (_pdf_text if file.suffix == ".pdf" else _word_text)(file, as_before_7)
