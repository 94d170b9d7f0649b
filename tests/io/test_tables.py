"""Tables as programs really save them: the same corpus, or a message that names the option."""

import csv
import json
import logging

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchtopics import InputError, read_corpus

NOTES = ["the ferry left an hour late", "warm cabins, but thin walls", "breakfast was worth the wait"]


@pytest.fixture
def read(tmp_path, caplog):
    """Gives the corpus and the warnings."""

    def read_file(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            return read_corpus(tmp_path / name, **options), caplog.text

    return read_file


def table(*rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


FRAME = pd.DataFrame({"deck": ["a", "b", "a"], "remark": NOTES})
QUALTRICS = [
    ["EndDate", "Q7"],
    ["End Date", "How was the crossing?"],
    ['"{""ImportId"":""endDate""}"', '"{""ImportId"":""QID7""}"'],
    *(["2025-03-01 09:00:00", f'"{note}"'] for note in NOTES),
]
CLEAR = {
    "long-header.tsv": (table(["Guest", "Tell us how the trip went"], *enumerate(NOTES)), {}),
    "no-header.tsv": (table(*((note, "day", i) for i, note in enumerate(NOTES))), {}),
    "one-column.tsv": (table(["remark"], *zip(NOTES)), {"text_column": "remark"}),
    "index.csv": (FRAME.to_csv(), {"text_column": "remark"}),
    "index-only.csv": (FRAME[["remark"]].to_csv(), {}),
    "row-names.csv": (FRAME.to_csv(quoting=csv.QUOTE_ALL), {"label_column": "deck"}),
    "default-names.csv": (pd.DataFrame(NOTES).to_csv(), {}),
    "survey.csv": (table(*QUALTRICS, delimiter=","), {}),
    "titled.csv": ("Guests, spring\n\n" + FRAME.to_csv(sep=";"), {}),
    "usual-title.csv": ("Feedback\n" + FRAME.set_axis(["label", "text"], axis=1).to_csv(index=False), {}),
    "usual-title-only.csv": ("Reviews\n" + FRAME.to_csv(index_label="no"), {}),
    "by-number.csv": ("a,b\nc,d\n\n" + FRAME.to_csv(index=False), {"header": 4, "text_column": 2}),
    "single.csv": (f"x,'{NOTES[0]}'\ny,'{NOTES[1]}'\nx,{NOTES[2]}\n", {"header": False}),
    "escaped.csv": (FRAME.to_csv(quoting=csv.QUOTE_NONE, escapechar="\\"), {}),
    "tilde.txt": (FRAME.to_csv(sep="~"), {"delimiter": "~"}),
    "comma.txt": (FRAME.set_axis(["label", "text"], axis=1).to_csv(index=False), {}),
    "plain.csv": (table(*zip(NOTES)), {"delimiter": "none", "header": False}),
    "nested.json": (json.dumps([{"kind": "t", "post": {"words": note}} for note in NOTES]), {}),
    "listing.json": (json.dumps({"a": {"rows": [{"Post": {"Body": note}} for note in NOTES]}}), {}),
    "lists.json": (json.dumps({"a": [{"text": "no"}], "b": [{"text": n} for n in NOTES]}), {"sheet": "b"}),
    "path.jsonl": (
        "\n".join(json.dumps({"text": "cut", "more": [{"all": note}]}) for note in NOTES),
        {"text_column": "more.all"},
    ),
    "struct.parquet": (pd.DataFrame({"post": [{"body": note} for note in NOTES]}).to_parquet(), {}),
    "mallet.txt": (table(*((i, "x", n) for i, n in enumerate(NOTES)), delimiter=" "), {"format": "mallet"}),
}


@pytest.mark.parametrize("name", CLEAR)
def test_a_clear_table_is_read_without_a_warning(name, read, tmp_path):
    content, options = CLEAR[name]
    corpus, warnings = read(name, content, **options)
    assert (corpus.origin.texts, warnings) == (NOTES, "")
    assert list(read(name, content, cache=tmp_path / "cache", **options)[0].origin.texts) == NOTES


STRAY = table([1, '"so it began'], [2, "second note here"], [3, 'a plank of 12"'], [4, "the last one"])
RIVALS = table(["abstract", "cited"], *((note, "Someone, A long title " * 9) for note in NOTES))


@pytest.mark.parametrize(
    ("name", "content", "doubt", "answer", "n_docs"),
    [
        ("a.tsv", STRAY, "quote=none", {"quote": "none"}, 4),
        ("a.csv", STRAY.replace("\t", ","), "quote=none", {"quote": "none"}, 4),
        ("a.csv", "remarks\nlate; cold\nwarm; loud\n", "set delimiter", {"text_column": "remarks"}, 2),
        ("a.csv", "red fox\ngrey owl\nbrown hare\n", "header=false", {"header": False}, 3),
        ("a.tsv", table(["Please tell us about your trip"], *zip(NOTES)), "header=true", {"header": True}, 3),
        ("a.tsv", table(["May"], ["Remark"], *zip(NOTES)), "row number", {"header": 2}, 3),
        ("a.csv", "doc,owl,fox\nd1,2,0\nd2,0,3\n", "word counts", {"text_column": "doc"}, 2),
        ("a.tsv", RIVALS, "'abstract'. Set text_column", {"text_column": "abstract"}, 3),
        ("a.csv", "id,no,text\n,1,one\nx,2,two\nx,3,owl\n", "1 are blank and 1 are rep", {"id_column": 2}, 3),
        ("a.txt", "çok güzel bir şehir\n".encode("cp1254"), "Windows-1252", {"encoding": "cp1254"}, 1),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_doubt_is_named_with_the_option_that_settles_it(name, content, doubt, answer, n_docs, read):
    assert doubt in read(name, content)[1]
    corpus, warnings = read(name, content, **answer)
    assert (len(corpus), warnings) == (n_docs, "")


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.xml", "<?xml version='1.0'?>\n<a>\n<b>owl</b>\n</a>", {}, "XML or HTML"),
        ("a.txt", "<set>\n<item>owl</item>\n</set>", {}, "format=lines"),
        ("a.bib", "@article{x,\n title={Owls}}\n", {}, "tagged records"),
        ("a.txt", "birds\towl:2 kite:1\nfish\tcod:1\n", {}, "SVMlight"),
        ("a.txt", b"%PDF-1.4\n", {"encoding": "latin-1"}, "a PDF"),
        ("a.docx", b"PK\x03\x04", {}, "Word"),
        ("a.csv", "text\nowl\n", {"header": 0}, "first row is 1"),
        ("a.csv", "text\nowl\n", {"header": 9}, "empty from row 9"),
        ("a.csv", "text\nowl\n", {"sheet": 2}, "sheet would do nothing"),
        ("a.csv", "text\nowl\n", {"delimiter": "::"}, "one character"),
        ("a.json", '{"a": [{"text": "x"}], "b": [{"text": "y"}]}', {}, "sheet to one of: a, b"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_what_is_not_read_is_named(name, content, options, message, read):
    if name.endswith(".docx"):
        pytest.importorskip("docx")
    with pytest.raises(InputError, match=message):
        read(name, content, **options)


@pytest.mark.parametrize("cached", [False, True])
def test_what_comes_late_in_a_file_counts(cached, read, tmp_path):
    options = {"cache": tmp_path / "cache"} if cached else {}
    rows = table(["id", "text"], *((i, "plain words") for i in range(1200)), [1200, '"Fine" wine'])
    assert read("a.tsv", rows, **options)[0].origin.texts[1200] == '"Fine" wine'
    lines = [json.dumps({"text": "owl"} | ({"label": "late"} if i >= 1200 else {})) for i in range(1202)]
    assert list(read("a.jsonl", "\n".join(lines), **options)[0].labels[-3:]) == ["", "late", "late"]


def test_a_repeated_header_is_no_document(read):
    corpus, warnings = read("a.csv", FRAME.to_csv(index=False) * 2)
    assert corpus.origin.texts == NOTES * 2 and "repeats its header" in warnings


def test_a_sheet_is_chosen_by_name_or_number(read, tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "made.xlsx") as book:
        pd.DataFrame({"text": ["about this file"]}).to_excel(book, sheet_name="Cover")
        FRAME.to_excel(book, sheet_name="Data", startrow=2)
    content = (tmp_path / "made.xlsx").read_bytes()
    assert "Cover, Data; only 'Cover' is read. Set sheet" in read("a.xlsx", content)[1]
    for options in {"sheet": "data"}, {"sheet": 2, "header": 3, "text_column": "remark"}:
        assert read("a.xlsx", content, **options)[0].origin.texts == NOTES
    with pytest.raises(InputError, match="one of: Cover, Data"):
        read("a.xlsx", content, sheet=3)


def test_counts_with_decimals_and_gensims_words(read, tmp_path):
    (tmp_path / "ids.txt").write_text("2\n1\tant\t1\n2\tbee\t1\n0\tcod\t1\n")
    corpus, _ = read("a.dat", "2 0:3.0 2:1.0\n1 1:2.0\n", vocabulary=tmp_path / "ids.txt")
    assert corpus.counts.toarray().tolist() == [[3, 0, 1], [0, 2, 0]]
    assert corpus.vocabulary == ["cod", "ant", "bee"]


WORDS = st.sampled_from(["owl", "café", "it's", '"so"', "a,b", "x;y", "p|q", "12", "one\ntwo", "'em", "fox,"])
PROSE = st.lists(WORDS, max_size=5).map(lambda words: " ".join(["quiet green hills", *words]))


@settings(max_examples=300)
@given(
    texts=st.lists(PROSE, min_size=2, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.sampled_from([["ID", "Text", "Deck"], ["no", "said", "deck"], None]),
    order=st.permutations(range(3)),
    title=st.booleans(),
)
def test_a_random_table_in_a_random_dialect_comes_back_or_is_refused(
    tmp_path_factory, texts, delimiter, quoting, ending, encoding, header, order, title
):
    rows = [*([header] if header else []), *([str(i + 7), text, "ab"[i % 2]] for i, text in enumerate(texts))]
    path = tmp_path_factory.getbasetemp() / "random.csv"
    with path.open("w", encoding=encoding, newline="") as out:
        out.write(f"Spring survey{ending}{ending}" if title and header else "")
        writer = csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator=ending)
        writer.writerows([row[i] for i in order] for row in rows)
    try:
        assert read_corpus(path).origin.texts == texts
    except InputError as error:
        assert any(option in str(error) for option in ("delimiter", "quote", "text_column"))
        assert read_corpus(path, delimiter=delimiter, text_column=order.index(1) + 1).origin.texts == texts


def test_a_total_is_left_out_and_a_trailing_separator_is_no_column(read):
    corpus, warnings = read("a.csv", "id,text,n,\n1,owl,2,\n2,fox,3,\nTotal,,5,\n")
    assert corpus.ids == ["1", "2"] and corpus.metadata.to_dict("list") == {"n": [2, 3]} and not warnings


@pytest.mark.parametrize("rows", ["Total,,5\n2,fox,3\n", "1,owl,2\nTotal,a total loss,5\n"])
def test_a_row_called_total_stays_if_it_has_a_text_or_is_not_the_last(rows, read):
    assert "Total" in read("a.csv", "id,text,n\n" + rows)[0].ids


def test_a_text_is_not_cut_at_a_separator_in_a_table_without_a_header(tmp_path):
    rows = [f"{n},owls hunt mice at night in the barn" for n in range(9)] + [
        "9,owls sleep, and mice run free"
    ]
    (path := tmp_path / "rows.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match=r"row 10.*would be cut"):
        read_corpus(path)
    assert "free" in read_corpus(path, text_column=[2, 3]).vocabulary


@pytest.mark.parametrize("columns", ["id,year,text", "id,text,year", "id,text"])
def test_the_rest_of_a_text_after_an_unquoted_line_break_is_not_lost(columns, read):
    def rows(last_text):
        texts = [NOTES[0]] * 9 + [last_text]
        cells = [{"id": str(n), "year": "2001", "text": text} for n, text in enumerate(texts)]
        return "\n".join([columns, *(",".join(map(row.get, columns.split(","))) for row in cells)])

    with pytest.raises(InputError, match=r"Row 11 .* continue the text above it: 'and then they sleep'"):
        read("a.csv", rows("owls hunt\nand then they sleep"))
    corpus, warnings = read("a.csv", rows('"owls hunt\nand then they sleep"'))
    assert corpus.origin.texts[9:] == ["owls hunt\nand then they sleep"] and not warnings


def test_a_row_that_has_closed_its_text_is_read_and_reported(read):
    corpus, warnings = read("a.csv", 'text,year\nowls hunt,2001\n"foxes run"\nmice hide,2002\n')
    assert len(corpus) == 3 and "too few fields; the first is row 2" in warnings and "line break" in warnings
