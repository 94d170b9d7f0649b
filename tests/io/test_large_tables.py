"""Past their first rows, tables are read by Arrow, which must change nothing and hide no fault."""

import csv
import json
import logging

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torchtopics import InputError, read_corpus
from torchtopics.io.tables import delimited

N_FIRST = 1100  # rows, which are more than the csv module reads
CELLS = st.lists(st.sampled_from(["owl", "é", " ", ",", "\t", '"', "\n", "\r\n", "'"]), max_size=6).map(
    "".join
)
WAYS = [{}, {"cache": "cache"}]


@pytest.fixture(autouse=True)
def small_stretches(monkeypatch, tmp_path):
    monkeypatch.setattr("torchtopics.corpus.strings.BATCH", 300)
    monkeypatch.chdir(tmp_path)


def written(*later, header="id,text,year", usual="{},owls hunt at night,2001", name="a.csv"):
    """With these lines in the middle of Arrow's part."""
    rows = [usual.format(number) for number in range(N_FIRST + 100)]
    with open(name, "w", encoding="utf-8", newline="") as out:
        out.write("\n".join([header, *rows[: N_FIRST + 50], *later, *rows[N_FIRST + 50 :]]))
    return name


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    texts=st.lists(CELLS, min_size=30, max_size=60),
    delimiter=st.sampled_from(",\t;"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_gives_what_the_csv_module_gives(texts, delimiter, ending, quoting, encoding):
    rows = [["id", "text"], *enumerate(["owls hunt"] * N_FIRST + texts)]
    with open("a.csv", "w", encoding=encoding, newline="") as out:
        csv.writer(out, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(rows)
    with open("a.csv", encoding=encoding) as lines:
        _, *expected = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    corpus = read_corpus("a.csv", n_jobs=2)
    assert list(map(list, zip(corpus.ids, corpus.origin.texts, strict=True))) == expected


@pytest.mark.parametrize("options", WAYS)
def test_a_regular_file_needs_the_csv_module_for_its_first_rows_alone(options, monkeypatch):
    made = []
    monkeypatch.setattr(delimited.Line, "__init__", lambda line, cells: made.append(line.extend(cells)))
    assert len(read_corpus(written('7,"a ""long"",\nlong text",2002'), **options)) == N_FIRST + 101
    assert len(made) < N_FIRST * (1 + len(options))  # a cache reads the file twice


@pytest.mark.parametrize("options", WAYS)
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('7,"never closed,2001', f"line {N_FIRST + 52} .* not closed"),
        ("7,one,too,many", f"Row {N_FIRST + 51} .* 4 fields"),
        ("7,owls\nand mice,2001", "continue the text above"),
        ("7,owls,2001\nSadly, no, never", "continue the text above"),
    ],
)
def test_a_late_fault_is_refused_with_its_place(line, message, options):
    with pytest.raises(InputError, match=message):
        read_corpus(written(line), **options)


@pytest.mark.parametrize("options", WAYS)
def test_late_blank_rows_headers_and_inner_quotes_are_mended(options, caplog):
    corpus = read_corpus(
        written(",,", "", "id,text,year", '7000,"he said "hi" ok",2001', '7001,a 5" disk,2001'), **options
    )
    assert len(corpus) == N_FIRST + 102 and "repeats its header 1 time" in caplog.text
    assert corpus.origin.texts[N_FIRST + 50 : N_FIRST + 52] == ['he said hi" ok"', 'a 5" disk']


LAYOUTS = [
    "id,text",
    "text,id",
    "id,text,year",
    "text,id,year",
    "id,year,text",
    "party,text",
    "name,text,year",
]


@pytest.mark.parametrize("named", [{}, {"text_column": "text"}])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "broken", ["owls hunt\nand then sleep", "owls\nthanks", "owls hunt\n\nor not\nat all"]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unquoted_line_break_is_refused_in_every_layout(layout, broken, delimiter, named):
    def table(odd):
        rows = (
            {"id": str(n), "year": "2001", "party": "ab"[n % 2], "name": chr(97 + n) * 3, "text": text}
            for n, text in enumerate(["mice hide in the barn"] * 6 + [odd] + ["foxes run at dusk"] * 6)
        )
        with open("a.csv", "w") as out:
            print(
                layout.replace(",", delimiter),
                *(delimiter.join(map(row.get, layout.split(","))) for row in rows),
                sep="\n",
                file=out,
            )
        return "a.csv"

    with pytest.raises(InputError, match="line break"):
        read_corpus(table(broken), **named)
    assert read_corpus(table(f'"{broken}"'), **named).origin.texts[6] == broken


def test_rows_that_merely_lack_their_last_cells_or_have_an_odd_id_are_read():
    corpus = read_corpus(written("7000,owls", "7001", "7002, spaced,2001", "test,mice hide,2001"))
    assert corpus.ids[N_FIRST + 50 : N_FIRST + 54] == ["7000", "7001", "7002", "test"]


@pytest.mark.parametrize("options", WAYS)
def test_json_lines_keep_late_keys_and_values_of_other_types(options, caplog):
    rows = [
        {"ID": n, "text": "owls hunt", "meta": {"day": "2001-02-03"}, "n": 1} for n in range(N_FIRST + 100)
    ]
    rows[N_FIRST] |= {"ID": "x", "n": 1.5}
    rows[N_FIRST + 50] |= {"late": "yes", "text": None}
    with open("a.jsonl", "w") as out:
        print(*map(json.dumps, rows), sep="\n", file=out)
    with caplog.at_level(logging.WARNING):
        corpus = read_corpus("a.jsonl", **options)
    expected = pd.json_normalize(rows)
    assert list(corpus.ids) == list(map(str, expected["ID"])) and corpus.lengths.sum() == 2 * len(rows) - 2
    assert corpus.metadata["n"].equals(expected["n"]) and corpus.metadata["late"].count() == 1
    assert (corpus.metadata["meta.day"] == "2001-02-03").all() and not caplog.text
    with open("a.jsonl", "a") as out:
        print('{"text": "cut', file=out)
    with pytest.raises(InputError, match=f"Line {len(rows) + 1} "):
        read_corpus("a.jsonl", **options)
