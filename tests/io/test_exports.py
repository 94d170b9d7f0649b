"""The files of statistics programs, bibliographic databases, word processors and APIs."""

import io
import json
import sys
import zipfile
from functools import partial

import pandas as pd
import pytest
from matplotlib.figure import Figure

from torchtopics import InputError, read_corpus

docx, openpyxl, pyreadstat, rdata, xlwt = map(
    pytest.importorskip, ["docx", "openpyxl", "pyreadstat", "rdata", "xlwt"]
)
NOTES = ["the ferry left an hour late", "warm cabins in the café", "breakfast was worth the wait"]
FRAME = pd.DataFrame({"text": NOTES, "deck": [1, 2, 1], "fare": [1.125, 820, None]})
DAYS = pd.to_datetime(["1958-03-20", "2021-01-01", "2024-02-29"])
DECKS = {1: "upper", 2: "lower"}


def write_xls(path):
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="D-MMM-YY")
    sheet = book.add_sheet("Trips")
    sheet.write(0, 0, "Spring crossings")
    rows = [[*FRAME, "day"], *FRAME.assign(deck=FRAME["deck"].map(DECKS), day=DAYS).to_numpy().tolist()]
    for row, cells in enumerate(rows, 2):
        for column, cell in enumerate(cells):
            if not pd.isna(cell):
                sheet.write(row, column, cell, *[as_date] * (column == 3))
    book.save(path)


WRITERS = {
    "a.dta": lambda path: FRAME.assign(day=DAYS).to_stata(
        path, write_index=False, version=118, convert_dates={"day": "td"}, value_labels={"deck": DECKS}
    ),
    "a.sav": lambda path: pyreadstat.write_sav(
        FRAME.assign(day=DAYS.date), path, variable_value_labels={"deck": DECKS}
    ),
    "a.xls": write_xls,
}


@pytest.mark.parametrize("name", WRITERS)
def test_values_keep_their_labels_and_types(name, tmp_path, caplog):
    WRITERS[name](tmp_path / name)
    corpus = read_corpus(tmp_path / name)
    assert corpus.origin.texts == NOTES and corpus.metadata["deck"].tolist() == ["upper", "lower", "upper"]
    assert corpus.metadata["fare"].equals(FRAME["fare"]) and corpus.metadata["day"].tolist() == DAYS.tolist()
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_labels_keep_their_order_and_their_codes(write, on_disk, tmp_path, caplog):
    read = partial(read_corpus, cache=tmp_path / "cache" if on_disk else None)
    path = tmp_path / f"a.{write.__name__[-3:]}"
    labels = {"trust": {1: "Low", 2: "Medium", 10: "High"}, "age": {90: "90 or older"}}
    write(
        pd.DataFrame({"text": NOTES, "trust": [10, 1, 2], "age": [90, 31, 45]}),
        path,
        variable_value_labels=labels,
    )
    assert read(path).metadata["trust"].cat.categories.tolist() == ["Low", "Medium", "High"]
    assert caplog.text.count("only some of its values have labels") == 1
    assert read(path, column_types={"age": "number"}).metadata["age"].tolist() == [90, 31, 45]


def test_a_factor_of_digits_is_of_groups(tmp_path):
    waves = pd.Categorical(["10", "2", "2"], ["2", "10"])
    rdata.write_rds(tmp_path / "a.rds", pd.DataFrame({"text": pd.Series(NOTES, dtype=object), "wave": waves}))
    assert read_corpus(tmp_path / "a.rds").metadata["wave"].cat.categories.tolist() == ["2", "10"]


@pytest.mark.parametrize("unit", ["tm", "tq", "th", "tw", "tc", "td"])
def test_statas_periods_are_dates(unit, tmp_path):
    when = pd.Series(
        pd.to_datetime(["1958-01-01", "2019-07-02" if unit == "tw" else "2019-07-01", "2024-01-01"])
    )
    pd.DataFrame({"text": NOTES, "when": when}).to_stata(tmp_path / "a.dta", convert_dates={"when": unit})
    assert read_corpus(tmp_path / "a.dta").metadata["when"].tolist() == when.tolist()


def test_an_old_workbook_keeps_leading_zeros(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Trips")
    for row, (text, code) in enumerate([("text", "zip"), (NOTES[0], 2134), (NOTES[1], 90210)]):
        sheet.write(row, 0, text)
        sheet.write(row, 1, code, xlwt.easyxf(num_format_str="00000"))
    book.save(tmp_path / "a.xls")
    assert read_corpus(tmp_path / "a.xls").metadata["zip"].tolist() == ["02134", "90210"]


def test_rs_tables_and_vectors(tmp_path):
    frame = FRAME.assign(deck=pd.Categorical(["upper", "upper", "lower"]), text=FRAME["text"].astype(object))
    rdata.write_rds(tmp_path / "a.rds", frame)
    rdata.write_rda(
        tmp_path / "a.RData", {"trips": frame, "notes": FRAME["text"].to_numpy(str)[:2], "n": 3.0}
    )
    for corpus in read_corpus(tmp_path / "a.rds"), read_corpus(tmp_path / "a.RData", sheet="trips"):
        assert corpus.origin.texts == NOTES and corpus.metadata["deck"].tolist() == list(frame["deck"])
    assert read_corpus(tmp_path / "a.RData", sheet="notes").origin.texts == NOTES[:2]
    with pytest.raises(InputError, match="sheet to one of: trips, notes"):
        read_corpus(tmp_path / "a.RData")


def test_rs_dates_and_times(tmp_path):
    """In R's text form: a data frame with a text, a Date, a POSIXct in Tokyo, and a factor's NA."""

    def strings(*each):
        return f"16 {len(each)} " + " ".join(f"262153 {len(text)} {text}" for text in each)

    def attribute(name, value):
        return f"1026 1 262153 {len(name)} {name} {value}"

    day = f"782 1 18628 {attribute('class', strings('Date'))} 254"
    zone = attribute("tzone", strings("Asia/Tokyo"))
    sent = f"782 1 1609426800 {attribute('class', strings('POSIXct', 'POSIXt'))} {zone} 254"
    deck = f"781 1 NA {attribute('levels', strings('upper'))} {attribute('class', strings('factor'))} 254"
    about = [
        ("names", strings("text", "day", "sent", "deck")),
        ("class", strings("data.frame")),
        ("row.names", "13 1 1"),
    ]
    attributes = " ".join(attribute(*each) for each in about)
    whole = f"A 2 197634 131840 787 4 {strings('owl')} {day} {sent} {deck} {attributes} 254 "
    (tmp_path / "a.rds").write_text(whole.replace(" ", "\n"))
    day, sent, deck = read_corpus(tmp_path / "a.rds").metadata.iloc[0]
    assert day == sent == pd.Timestamp(2021, 1, 1) and pd.isna(deck)


REFERENCES = {
    "ris": "TY  - JOUR\n\nAU  - Fox, A\nAU  - Hare, B\nT1  - {0}\n"
    "AB  - Owls hunt\n  at night.\nPY  - 2019///\nER  - \n\n",
    "wos": "PT J\nAU Fox, A\n   Hare, B\nTI {0}\nAB Owls hunt\n   at night.\n"
    "CR Cod C, 1999\nPY 2019\nUT {0}\nER\n\n",
    "pubmed": "PMID- {0}\nOWN - NLM\nDP  - 2019 Jan-Feb\nTI  - {0}\nAB  - Owls hunt\n      at night.\n"
    "FAU - Fox, A\nAD  - A wood,\n      far away.\nFAU - Hare, B\n\n",
}


@pytest.mark.parametrize("kind", REFERENCES)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_reference_is_its_title_and_abstract(kind, ending, tmp_path):
    for name, titles in {"1.txt": ["Barns", "Moors"], "2.txt": ["Woods"]}.items():
        content = "FN Index\nVR 1.0\n" * (kind == "wos") + "".join(map(REFERENCES[kind].format, titles))
        (tmp_path / name).write_text(content.strip() + "\nEF" * (kind == "wos"), "utf-8-sig", newline=ending)
    corpus = read_corpus(tmp_path)
    assert corpus.origin.texts == [f"{title}\nOwls hunt at night." for title in ("Barns", "Moors", "Woods")]
    assert corpus.metadata[["year", "authors"]].to_numpy().tolist() == [[2019, "Fox, A; Hare, B"]] * 3
    assert read_corpus(tmp_path / "1.txt", text_column="title").origin.texts == ["Barns", "Moors"]


def test_exports_of_several_databases_with_wrapped_keywords_and_a_missing_end(tmp_path):
    (tmp_path / "a.nbib").write_text(
        REFERENCES["pubmed"].format("Barns").replace("OWN - NLM", "MH  - barn\n      owl")
    )
    (tmp_path / "b.ris").write_text(
        REFERENCES["ris"].format("Moors").replace("ER  - \n", "") + REFERENCES["ris"].format("Fens")
    )
    (tmp_path / "c.txt").write_text(
        "FN Index\nVR 1.0\n" + REFERENCES["wos"].format("Woods").replace("CR", "DE barn\n   owl\nCR")
    )
    corpus = read_corpus(tmp_path)
    assert [text.split()[0] for text in corpus.origin.texts] == ["Barns", "Moors", "Fens", "Woods"]
    assert corpus.metadata["keywords"].dropna().tolist() == ["barn owl"] * 2


def test_web_of_sciences_table(tmp_path):
    (tmp_path / "savedrecs.txt").write_text(
        f"PT\tTI\tAB\tCR\tUT\nJ\tBarns\tOwls hunt\t{'Cod C, 1999; ' * 30}\tW1\n"
    )
    assert read_corpus(tmp_path / "savedrecs.txt").origin.texts == ["Barns\nOwls hunt"]


@pytest.mark.parametrize(
    ("article", "name"),
    [
        ("      {0} of 2 DOCUMENTS\n\n   The Harbour Mail\n\nFerry is late\n\nLENGTH: 3 words\n\n", "Nexis"),
        ("Ferry is late\nThe Harbour Mail\n\nBody\n\nAn hour, {0} times.\n\nEnd of Document\n", "Nexis"),
        ("RT Journal Article\nSR Electronic\nID {0}\nT1 Owls\n\n", "RefWorks"),
    ],
)
def test_an_export_of_articles_is_refused_by_name_alone_or_in_a_folder(article, name, tmp_path):
    for number in "12":
        (tmp_path / f"{number}.txt").write_text(article.format(number))
    assert len(read_corpus(tmp_path)) == 2
    (tmp_path / "both.txt").write_text(article.format(1) + article.format(2))
    for path in tmp_path, tmp_path / "both.txt":
        with pytest.raises(InputError, match=f"both.txt is a {name} export"):
            read_corpus(path)
    assert len(read_corpus(tmp_path, format="folder")) == 3


def write_pdf(path, *lines):
    figure = Figure()
    for number, line in enumerate(lines):
        figure.text(0.1, 0.9 - 0.1 * number, line)
    figure.savefig(path)


def test_a_folder_of_pdf_and_word_files(tmp_path, caplog):
    write_pdf(tmp_path / "a.pdf", "owls hunt in the moon-", "light")
    write_pdf(tmp_path / "scan.pdf")
    document = docx.Document()
    document.add_paragraph("fox").add_run("es dig")
    document.add_table(1, 1).cell(0, 0).text = "dens"
    document.save(tmp_path / "b.docx")
    for name, content in {
        "~$b.docx": b"lock",
        "c.txt": b"hares run",
        "d.png": b"\x89PNG",
        "e.pdf": b"%PDF",
    }.items():
        (tmp_path / name).write_bytes(content)
    corpus = read_corpus(tmp_path)
    assert [" ".join(each.split()) for each in corpus.origin.texts] == [
        "owls hunt in the moonlight", "foxes dig dens", "hares run", "",
    ]  # fmt: skip
    assert "the first is scan.pdf" in caplog.text and "d.png is a picture" in caplog.text
    assert "e.pdf is not a PDF, or is damaged" in caplog.text
    assert read_corpus(tmp_path / "b.docx").vocabulary == ["dens", "dig", "foxes"]


@pytest.mark.parametrize("suffix", ["dta", "sav", "rds", "xls", "pdf", "docx"])
def test_a_damaged_file_is_named(suffix, tmp_path):
    (tmp_path / f"a.{suffix}").write_bytes(b"\xd0\xcf\x11\xe0 and little more")
    with pytest.raises(InputError, match=f"a.{suffix} is not .* or is damaged"):
        read_corpus(tmp_path / f"a.{suffix}")


def workbook(path, cells):
    book = openpyxl.Workbook()
    for place, value in ({"A1": "text", "A2": "owl"} | cells).items():
        book.active[place] = value
    book.save(path)
    return path


def rewritten(path, old, new):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as source, zipfile.ZipFile(path, "w", 8) as out:
        for name in source.namelist():
            out.writestr(name, source.read(name).replace(old, new))
    return path


def test_excels_line_breaks_and_formulas(tmp_path):
    assert read_corpus(workbook(tmp_path / "a.xlsx", {"A3": "fox_x000D_\nden"})).vocabulary == [
        "den",
        "fox",
        "owl",
    ]
    path = workbook(tmp_path / "a.xlsx", {"A3": "=A2"})
    with pytest.raises(InputError, match=r"Cell A3 .* has a formula, but not its result"):
        read_corpus(path)
    rewritten(rewritten(path, b'<c r="A3">', b'<c r="A3" t="str">'), b"</f><v", b"</f><v>owl</v><w")
    assert read_corpus(rewritten(path, b"<w></v>", b"")).origin.texts == ["owl", "owl"]


def test_a_workbook_past_the_limits_is_refused(tmp_path):
    with pytest.raises(InputError, match="reaches column 16,384"):
        read_corpus(workbook(tmp_path / "a.xlsx", {"XFD3": 1}))
    with pytest.raises(InputError, match="would expand from"):
        read_corpus(rewritten(workbook(tmp_path / "a.xlsx", {}), b"owl", b"owl " * 2**24))


PAGES = [
    {"found": [{"id": "a", "text": NOTES[0]}, {"id": "b", "text": NOTES[1]}], "page": 1},
    {"page": 2},
    {"found": [{"id": "c", "text": NOTES[2]}], "page": 3},
]


@pytest.mark.parametrize("options", [{}, {"text_column": "found.text"}, {"sheet": "found"}])
@pytest.mark.parametrize(
    "content", ["\n".join(map(json.dumps, PAGES)), json.dumps(PAGES)], ids=["lines", "list"]
)
def test_each_result_on_an_apis_pages_is_a_document(content, options, tmp_path):
    (tmp_path / "a.json").write_text(content)
    corpus = read_corpus(tmp_path / "a.json", **options)
    assert (corpus.origin.texts, corpus.ids) == (NOTES, ["a", "b", "c"])
    assert corpus.metadata["page"].tolist() == [1, 1, 3]


def test_a_single_page_and_a_thread_with_an_id(tmp_path, caplog):
    (tmp_path / "a.json").write_text(json.dumps({"data": PAGES[0]}))
    assert read_corpus(tmp_path / "a.json", text_column="data.found.text").origin.texts == NOTES[:2]
    (tmp_path / "a.json").write_text(json.dumps([PAGES[0] | {"id": 7}]))
    assert read_corpus(tmp_path / "a.json", text_column="found.text").origin.texts == [" ".join(NOTES[:2])]
    assert "set sheet=found" in caplog.text


@pytest.mark.parametrize("depth", [0.6, 100])
def test_deeply_nested_json_is_refused(depth, tmp_path):
    depth = int(depth * sys.getrecursionlimit())  # which torch.compile raises
    (tmp_path / "a.jsonl").write_text(f'{{"text": "owl", "x": {"[" * depth}{"]" * depth}}}\n' * 2)
    with pytest.raises(InputError, match="nested too deeply"):
        read_corpus(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    "row", ['"2","A "fine, dry" day","x"', '2,"A "fine" day",x', '"2","Day of "fine"","x"']
)
def test_single_inner_quotes_keep_their_row(row, tmp_path):
    (tmp_path / "a.csv").write_text(f'"id","text","deck"\n"1","owl, fox","y"\n{row}\n"3","hare","z"\n')
    corpus = read_corpus(tmp_path / "a.csv")
    assert corpus.metadata["deck"].tolist() == ["y", "x", "z"] and {"fine", "day"} <= set(corpus.vocabulary)


@pytest.mark.parametrize(("text", "encoding"), [("fare £5", "cp1252"), ("owl,$5\nowl,€5", "utf-8")])
def test_a_short_files_signs(text, encoding, tmp_path):
    (tmp_path / "a.txt").write_text(text, encoding)
    assert read_corpus(tmp_path / "a.txt").origin.texts == text.split("\n")


def test_half_an_emoji_becomes_the_replacement_character(tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps([{"id": "a\ud83d", "text": "owl \ud83d", "by\ud83d": "b\ud83d"}])
    )
    corpus = read_corpus(tmp_path / "a.json")
    assert (corpus.ids, corpus.origin.texts) == (["a\ufffd"], ["owl \ufffd"])
    assert corpus.metadata.to_dict("list") == {"by\ufffd": ["b\ufffd"]}


@pytest.mark.parametrize("algorithm", ["AES-128", "AES-256"])
def test_a_pdf_that_opens_without_a_password_is_read(algorithm, tmp_path):
    pypdf = pytest.importorskip("pypdf")
    write_pdf(tmp_path / "a.pdf", "owls hunt")
    writer = pypdf.PdfWriter(clone_from=tmp_path / "a.pdf")
    writer.encrypt("", "owner", algorithm=algorithm)
    writer.write(tmp_path / "a.pdf")
    assert read_corpus(tmp_path).vocabulary == ["hunt", "owls"]


def test_words_text_boxes_and_footnotes_are_paragraphs_of_their_own(tmp_path):
    docx = pytest.importorskip("docx")
    space, paragraph = docx.oxml.ns.nsdecls("w"), "<w:p><w:r><w:t>{}</w:t></w:r></w:p>"
    document = docx.Document()
    inner = paragraph.format("foxes") + paragraph.format("run")
    box = f"<w:pict {space}><w:txbxContent>{inner}</w:txbxContent></w:pict>"
    document.add_paragraph("owls").add_run()._r.append(docx.oxml.parse_xml(box))
    notes = f"<w:footnotes {space}><w:footnote>{paragraph.format('mice')}</w:footnote></w:footnotes>"
    kind, name = (
        docx.opc.constants.CONTENT_TYPE.WML_FOOTNOTES,
        docx.opc.packuri.PackURI("/word/footnotes.xml"),
    )
    part = docx.opc.part.Part(name, kind, notes.encode(), document.part.package)
    document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(tmp_path / "a.docx")
    assert read_corpus(tmp_path).origin.texts[0].split() == ["owls", "foxes", "run", "mice"]


@pytest.mark.parametrize("encoding", ["latin-1", "Latin1", "windows-1252"])
@pytest.mark.parametrize("name", ["a.dta", "a.sav"])
def test_statistics_files_take_pythons_names_of_encodings(name, encoding, tmp_path):
    WRITERS[name](tmp_path / name)
    (tmp_path / name).write_bytes(
        (tmp_path / name).read_bytes().replace("the café".encode(), b"the caf\xe9s")
    )
    assert "cafés" in read_corpus(tmp_path / name, encoding=encoding).vocabulary


@pytest.mark.parametrize("kind", ["ris", "wos"])
def test_an_export_that_is_cut_short_is_refused(kind, tmp_path):
    (tmp_path / "a.txt").write_text(REFERENCES[kind] + REFERENCES[kind].rpartition("\nER")[0][:-9])
    with pytest.raises(InputError, match="cut short"):
        read_corpus(tmp_path / "a.txt")
