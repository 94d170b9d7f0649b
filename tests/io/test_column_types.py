"""Numbers, dates and groups in the metadata, from every source."""

import logging
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import TEXTS
from torchtopics import LDA, Corpus, InputError, analysis, read_corpus
from torchtopics.experiment.config.arguments import as_dictionary, parse, read_overrides

NAN = float("nan")


@pytest.fixture(params=["file", "cache", "frame", "dict"])
def read(request, tmp_path, caplog):
    """Gives the column's values and the warnings."""

    def read_cells(cells, name="x", **options):
        frame = pd.DataFrame({"text": "owls and foxes hunt", name: cells})
        frame.to_csv(tmp_path / "a.csv", index=False)
        caplog.clear()
        if request.param == "frame":
            corpus = Corpus.from_frame(frame, **options)
        elif request.param == "dict":
            corpus = Corpus.from_texts(frame["text"], metadata={name: cells}, **options)
        else:
            cache = tmp_path / "cache" if request.param == "cache" else None
            corpus = read_corpus(tmp_path / "a.csv", cache=cache, **options)
        return [None if pd.isna(each) else each for each in corpus.metadata[name]], caplog.text

    return read_cells


def typed(cells, name="x", **options):
    texts = ["owl"] * len(cells)
    return Corpus.from_texts(texts, metadata={name: cells}, **options).metadata[name].tolist()


def at(*texts):
    return [None if each is None else pd.Timestamp(each) for each in texts]


CLEAR = [
    (
        ["2022/05/31 11:45:00 PM GMT+3", "2022/06/01 12:10:00 AM GMT-5"],
        at("2022-05-31 23:45", "2022-06-01 00:10"),
    ),
    (["2018-01-01T00:00:00+09:00", "2018-07-01T23:30:00-08:00"], at("2018-01-01", "2018-07-01 23:30")),
    (["6/18/47", "2/2/31", "12/1/03"], at("1947-06-18", "1931-02-02", "2003-12-01")),
    (["04 27, 2016", "4 3, 2016", "Unknown", ""], at("2016-04-27", "2016-04-03", None, None)),
    (["27.04.16", "03.05.16"], at("2016-04-27", "2016-05-03")),
    (["Apr-16", "Dec-99"], at("2016-04-01", "1999-12-01")),
    (["2016 Apr 27", "2016 May"], at("2016-04-27", "2016-05-01")),
    (["04/2016", "11/2016"], at("2016-04-01", "2016-11-01")),
    (["2016-04", "2016-05"], at("2016-04-01", "2016-05-01")),
    (["Q2 2016", "2016Q4"], at("2016-04-01", "2016-10-01")),
    (["Sunday, 3rd of Sept. 2023 at 4:05 p.m.", "27apr2016"], at("2023-09-03 16:05", "2016-04-27")),
    (["2016年4月27日", "2016-04-28 10:00:00.25"], at("2016-04-27", "2016-04-28 10:00:00.25")),
    (["99/12/31", "00/01/15"], at("1999-12-31", "2000-01-15")),
    (["3", "-1.5", "NA", "."], [3, -1.5, None, None]),
    (["7,25", "0,5", "1.300,75"], [7.25, 0.5, 1300.75]),
    (["1,300,000", "4,500", "12"], [1300000, 4500, 12]),
    (["1'300.5", "2\xa0000"], [1300.5, 2000]),
    (["$7.5", "$7.50", "-$1,300"], [7.5, 7.5, -1300]),
    (["1.300 €", "25 €"], [1300, 25]),
    (["\uff11\uff12", "#DIV/0!"], [12, None]),
    ([" north ", "north"], ["north", "north"]),
    (["12%", "7.5 %"], [12, 7.5]),
    (["0.125", "1.250", "2", "2.0"], [0.125, 1.25, 2, 2]),
    (["007", "8"], ["007", "8"]),
    (["1234567890123456789", "1"], ["1234567890123456789", "1"]),
    (["May", "June", "None", "N/A", "", "NaN"], ["May", "June", "None", "N/A", None, None]),
    (["18-24", "25-34"], ["18-24", "25-34"]),
]


@pytest.mark.parametrize(("cells", "expected"), CLEAR, ids=lambda value: str(value[0]))
def test_a_clear_column_is_the_same_from_every_source(cells, expected, read):
    assert read(cells) == (expected, "")


@pytest.mark.parametrize(
    ("cells", "unasked", "stated", "expected"),
    [
        (["01/02/24", "03/04/24"], None, "%d/%m/%Y", at("2024-02-01", "2024-04-03")),
        (["19/11/14", "19/12/23"], None, "%y/%m/%d", at("2019-11-14", "2019-12-23")),
        (["13/02/2024", "02/14/2024", "15/02/2024"], None, "text", None),
        (["2024-02-01", "2024-02-02", "soon"], None, "text", None),
        (["1998-99", "1999-00", "2000-01", "2001-02"], None, "text", None),
        (["2008/09", "2009/10"], None, "%Y-%m", at("2008-09-01", "2009-10-01")),
        (["1.2.10", "1.3.11"], None, "%d.%m.%y", at("2010-02-01", "2011-03-01")),
        (["3.2", "3.20", "3.3"], None, "number", [3.2, 3.2, 3.3]),
        (["4.500", "820"], None, "decimal_comma", [4500, 820]),
        (["4.500", "1.250"], [4.5, 1.25], "decimal_comma", [4500, 1250]),
        (["4,500", "1,250"], None, "number", [4500, 1250]),
        (["1", "1,3", "2,4"], None, "decimal_comma", [1, 1.3, 2.4]),
        (["$5", "€5"], None, "number", [5, 5]),
        (["$3.599", "$2.999"], [3.599, 2.999], "decimal_comma", [3599, 2999]),
        (["1,659 €", "1,729 €"], None, "decimal_comma", [1.659, 1.729]),
        (["north", "NA", "south"], ["north", None, "south"], "text", None),
        (["EMEA", "NA", "APAC"], None, "text", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_doubt_names_the_column_and_the_type_that_settles_it(cells, unasked, stated, expected, read):
    values, warnings = read(cells)
    assert values == (unasked or cells) and f"column_types={{'x':'{stated}'}}" in warnings
    assert read(cells, column_types={"X": stated}) == (expected or cells, "")


def test_a_stated_type_makes_strays_missing_and_refuses_what_does_not_fit(read):
    values, warnings = read(["4", "5", "about 3"], column_types={"x": "number"})
    assert values == [4, 5, None] and "'about 3'" in warnings
    assert read(["2024-02-01", "tbd", "2024-02-02"], column_types={"x": "date"})[0][:2] == at(
        "2024-02-01", None
    )
    for types, message in [
        ({"x": "date"}, "do not fit"),
        ({"y": "text"}, "are: x"),
        ({"x": "int"}, "one of"),
    ]:
        with pytest.raises(InputError, match=message):
            read(["owl", "fox"], column_types=types)


def test_weeks_unpadded_days_and_formats_that_are_none(read):
    weeks = ["2019-W05", "2020-W01"]
    assert read(weeks, column_types={"x": "%G-W%V"}) == (at("2019-01-28", "2019-12-30"), "")
    assert read(weeks, column_types={"x": "%Y-W%W"}) == (at("2019-02-04", "2020-01-06"), "")
    assert read(["3.4.19"], column_types={"x": "%-d.%-m.%y"})[0] == at("2019-04-03")
    for wrong in "%Q", "%d/%d/%Y":
        with pytest.raises(InputError, match="no format of dates"):
            read(weeks, column_types={"x": wrong})


def test_a_name_tells_months_from_numbers_and_durations_from_unix_times(read):
    assert read(["10.2019", "1.2020"], "month") == (at("2019-10-01", "2020-01-01"), "")
    assert read(["2019.01", "2019.10"], "date") == (at("2019-01-01", "2019-10-01"), "")
    assert read(["10.2019", "1.2021"], "dose")[0] == [10.2019, 1.2021]
    assert read(["150000000", "250000000"], "watch_time")[0] == [150_000_000, 250_000_000]


def test_day_first(read):
    cells = ["01/02/2024", "03/04/2024"]
    assert "day_first" in read(cells)[1]
    assert read(cells, day_first=True) == (at("2024-02-01", "2024-04-03"), "")
    assert read(cells, day_first=False) == (at("2024-01-02", "2024-03-04"), "")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Date", [20200229, 20211231]),
        ("created_utc", [1582934400, 1640908800]),
        ("unixReviewTime", [1582934400000, 1640908800000]),
        ("start date", [43890, 44561]),
    ],
)
def test_numbers_are_dates_only_under_such_a_name(name, cells, read):
    assert read(cells, name) == (at("2020-02-29", "2021-12-31"), "")
    assert read(cells, "candidate") == read(cells, name, column_types={name: "number"}) == (cells, "")


def test_other_numbers_under_the_name_of_a_date(read):
    assert read([1990, 2005], "date") == ([1990, 2005], "") and read([43890, 12], "time") == ([43890, 12], "")
    assert "may stand for a date" in read([18321, 18992], "date")[1]


@pytest.mark.parametrize(
    ("language", "cells"),
    [
        ("german", ["Dienstag, 5. März 2019", "24. Dez. 2019"]),
        ("french", ["mardi 5 mars 2019", "24 déc. 2019"]),
        ("spanish", ["5 de marzo de 2019", "24 dic 2019"]),
        ("russian", ["5 марта 2019 г.", "24 декабря 2019"]),
        ("polish", ["5 marca 2019", "24 grudnia 2019"]),
    ],
)
def test_months_in_the_corpus_language(language, cells):
    assert typed(cells, language=language) == at("2019-03-05", "2019-12-24")


@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2025, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d %B %Y", "%b %d, %Y",
         "%d-%b-%y", "%a, %d %b %Y", "%d.%m.%y", "%y-%m-%d"]
    ),
    st.sampled_from(["", " %H:%M", "T%H:%M:%SZ", " %I:%M:%S %p", " %H:%M:%S +0530", ", %H:%M CEST"]),
)  # fmt: skip
def test_a_date_keeps_its_day_or_stays_as_typed(times, day, time):
    times = [*times, datetime(1988, 12, 25, 23, 59)]
    cells = [each.strftime(day + time) for each in times]
    assert [each.date() for each in typed(cells)] == [each.date() for each in times]


@given(st.lists(st.integers(-(10**9), 10**9), max_size=6), st.sampled_from([",.", ".,", " ,", "'."]))
def test_an_amount_keeps_its_value(cents, marks):
    amounts = [each / 100 for each in (*cents, 123456)]
    assert typed([f"{each:,.2f}".translate(str.maketrans(",.", marks)) for each in amounts]) == amounts


def test_values_that_have_types_keep_their_meaning(caplog):
    local = pd.to_datetime(["2021-01-01 00:00", "2021-06-30 23:00"])
    assert typed(local.tz_localize("Asia/Tokyo")) == local.tolist()
    mixed = [local[0].tz_localize("Asia/Tokyo"), local[1].tz_localize("America/Lima")]
    assert typed(mixed) == local.tolist()
    assert typed([date(2021, 1, 1)]) == typed(pd.period_range("2021-01", periods=1, freq="M")) == [local[0]]
    assert typed([1.125, 820, "unknown"])[:2] == [1.125, 820] and typed(pd.Categorical(["2", "1"])) == [
        "2",
        "1",
    ]
    assert not caplog.text


def test_a_missing_label_is_empty(tmp_path):
    frame = pd.DataFrame({"text": "owl", "category": ["east", NAN, "west", None]})
    frame.to_csv(tmp_path / "a.csv", na_rep="NA")
    for corpus in Corpus.from_frame(frame), read_corpus(tmp_path / "a.csv"):
        assert corpus.labels.tolist() == ["east", "", "west", ""]
    assert read_corpus(tmp_path / "a.csv", column_types={"label": "text"}).labels[1] == "NA"


def with_column(values, **options):
    return Corpus.from_texts(
        TEXTS, metadata={"x": [values[i % len(values)] for i in range(len(TEXTS))]}, **options
    )


@pytest.fixture(scope="module")
def model():
    return LDA(2, max_iter=10, random_state=0).fit(TEXTS)


def test_a_type_holds_in_slices_and_changes_with_the_column(model, caplog):
    corpus = with_column(["4.1", "4.10", "4.2"], column_types={"x": "text"})
    corpus.metadata = corpus.metadata.assign(n=[str(20 + i % 7) for i in range(len(corpus))])
    assert analysis.prevalence(model, corpus[1::3], "x")["x"].tolist() == ["4.10"] * 2
    assert analysis.effects(model, corpus, "n")["term"].unique().tolist() == ["Intercept", "n"]
    corpus.metadata["n"] = "May 19" + corpus.metadata["n"].astype(str)
    assert analysis.prevalence(model, corpus, "n")["n"].min().year == 1920
    assert not [each for each in caplog.records if each.levelno >= logging.WARNING]


def test_a_models_groups_stay_groups_in_a_few_new_documents():
    corpus = with_column(["4.1", "4.10"])
    design = LDA(2, max_iter=4, covariates="x").fit(corpus).design_
    assert design.matrix(Corpus.from_texts(["owl"], metadata={"x": ["4.10"]})).tolist() == [[1, 1]]


def test_lists_are_groups_by_their_combination(model):
    corpus = with_column([["a"], ["a", "b"]])
    assert analysis.prevalence(model, corpus, "x")["x"].unique().tolist() == ["a", "a b"]
    assert LDA(2, max_iter=4, covariates="x").fit(corpus).design_.terms == ["Intercept", "x[T.a b]"]


@pytest.mark.parametrize("offset", [0, 2**62])
def test_a_common_number_is_a_group_of_its_own(model, offset):
    values = offset + np.r_[np.zeros(1500, int), 1:181]
    corpus = Corpus.from_texts([TEXTS[i % len(TEXTS)] for i in range(len(values))], metadata={"x": values})
    groups = analysis.prevalence(model, corpus, "x").query("topic == 0")
    assert groups["n_documents"].tolist() == [1500, *[20] * 9]
    assert (groups["x"] - offset).tolist()[:2] == [0, 1 if offset else 10.5]


@pytest.mark.parametrize(
    "typed_values",
    [["{Größe cm:number,day:%d.%m.%y %H:%M}"], ["Größe cm:number", "day:%d.%m.%y %H:%M"],
     ["{'Größe cm': 'number', 'day': \"%d.%m.%y %H:%M\"}"]],
)  # fmt: skip
def test_types_on_the_command_line(typed_values):
    (override,) = parse(read_overrides([f"dataset.column_types={each}" for each in typed_values]))
    assert as_dictionary("column_types", override.value()) == {"Größe cm": "number", "day": "%d.%m.%y %H:%M"}
