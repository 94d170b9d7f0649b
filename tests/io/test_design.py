"""Formulas and their design matrices."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchtopics import Corpus, InputError
from torchtopics.corpus.metadata.design import Design, learn_design

FRAME = pd.DataFrame(
    {
        "party": list("DRRDI") * 8,
        "age in years": np.arange(40) ** 1.3 + 18,
        "date": pd.date_range("2000-01-01", periods=40, freq="97D"),
        "wave": [1, 2, 3, 4] * 10,
    }
)


def corpus_with(frame=FRAME, **columns):
    return Corpus(np.ones((len(frame), 2)), metadata=frame.assign(**columns))


def test_the_matrix_is_the_one_written_by_hand():
    dates = pd.to_datetime(["2001-07-02 12:00", "2004-01-01 00:00"] * 20)
    design, matrix = learn_design(
        "C(party, Treatment('R')) + date + log(`age in years`)", corpus_with(date=dates)
    )
    columns = [
        np.ones(40),
        FRAME.party == "D",
        FRAME.party == "I",
        [-1.25, 1.25] * 20,
        np.log(FRAME.iloc[:, 1]),
    ]
    assert matrix == pytest.approx(np.column_stack(columns)) and design.terms[3] == "date"


@pytest.mark.parametrize(
    "formula",
    ["party + bs(date, df=5)", "C(wave) + poly(`age in years`, 2)", "party * scale(date) + I(wave > 2)"],
)
@given(rows=st.lists(st.integers(0, 39), min_size=1, max_size=5))
def test_a_stored_design_gives_any_documents_their_training_rows(formula, rows):
    design, matrix = learn_design(formula, corpus_with())
    stored = Design(**json.loads(json.dumps(asdict(design))))
    assert stored.matrix(corpus_with(FRAME.iloc[rows])) == pytest.approx(matrix[rows])


def test_a_later_date_takes_the_splines_last_value():
    design, matrix = learn_design("bs(date, df=4)", corpus_with())
    assert design.matrix(corpus_with(date=pd.Timestamp("2030-01-01")))[0] == pytest.approx(matrix[-1])


def test_columns_as_people_have_them_give_the_clean_matrix():
    _, clean = learn_design("party + date", corpus_with())
    for columns in (
        {"party": FRAME.party + ["", " "] * 20},
        {"party": pd.Categorical(FRAME.party, ["D", "I", "unused", "R"])},
        {"date": FRAME.date.dt.date},
        {"date": FRAME.date.dt.strftime("%d %B %Y")},
        {"date": FRAME.date.dt.tz_localize("UTC")},
    ):
        assert learn_design("party + date", corpus_with(**columns))[1] == pytest.approx(clean)
    with pytest.warns(UserWarning, match="both 'D' and 'd'"):
        learn_design("party", corpus_with(party=["D", "d", "R", "R"] * 10))


@pytest.mark.parametrize(
    ("formula", "columns", "message"),
    [
        ("Party", {}, "Did you mean 'party'"),
        (
            "party",
            {"party": ["D", "R", " ", "R"] * 10},
            "no value for 10 of 40 documents, the first with id 2",
        ),
        ("wave", {"wave": [1, 2, None, 4] * 10}, "no value for 10"),
        ("party + side", {"side": FRAME.party == "R"}, r"collinear: side follows from party\[T.R\]"),
        ("wave + party", {"party": "D"}, "'party' is the same for every document"),
        ("log(wave - 1)", {}, "not a finite number for 10"),
        ("bs(party, df=4)", {}, "computes with 'party', which holds texts"),
        ("topic ~ party", {}, "The topics are the outcome"),
        ("age in years", {}, "backticks"),
        ("C(date)", {}, "40 terms, for only 40 documents"),
        ("(party + wave + date)**99", {}, "a power above 3"),
        ("bs(date, df=1000000000)", {}, "df up to 50"),
    ],
)
def test_a_mistake_is_named(formula, columns, message):
    with pytest.raises(InputError, match=message):
        learn_design(formula, corpus_with(**columns))


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("party", {"party": "Green"}),
        ("C(wave)", {"wave": 9}),
        ("C(party, Treatment('R'))", {"party": "Green"}),
    ],
)
def test_a_level_that_training_lacked_is_refused(formula, columns):
    design, _ = learn_design(formula, corpus_with())
    with pytest.raises(InputError, match="no training document has"):
        design.matrix(corpus_with(**columns))


@pytest.mark.parametrize(
    "term",
    [
        "I(open('ran', 'w'))",
        "{__import__('os').mkdir('ran')}",
        "np.save('ran', wave)",
        "I(wave.to_csv('ran'))",
        "I([open('ran', 'w') for each in wave])",
        "I(wave, _state=1)",
        "I(f'{open(chr(114), chr(119))}')",
        """scale(wave, center='"')""",
        """scale(wave, center='")+str(open("ran","w"))+str("')""",
    ],
)
def test_a_formula_runs_no_code(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Could not read the formula"):
        learn_design(term, corpus_with())
    assert not list(tmp_path.iterdir())


def test_logic_means_what_it_says_or_is_refused():
    corpus = corpus_with(late=FRAME.wave > 2, left=FRAME.party == "D", age_in_years=FRAME.wave)
    _, matrix = learn_design("I(late & left) + I(1 * (wave > 1) + 1 * (wave > 3))", corpus)
    assert matrix[:, 1].tolist() == ((FRAME.wave > 2) & (FRAME.party == "D")).tolist()
    assert matrix[:4, 2].tolist() == [0, 1, 1, 2]
    with pytest.raises(InputError, match="To add comparisons"):
        learn_design("I((wave > 1) + (wave > 3))", corpus)
    with pytest.raises(InputError, match="cannot tell"):
        learn_design("I(`age in years` + age_in_years)", corpus)


@pytest.mark.parametrize("time", ["date", "year"])
def test_a_groups_term_beside_its_interaction_with_time_is_the_gap_at_the_mean_time(time):
    years, is_late = np.arange(1950, 1990), np.arange(40) % 2
    metadata = {"late": is_late, "year": years, "date": [f"{year}-01-01" for year in years]}
    corpus = Corpus(np.ones((40, 1)), metadata=metadata)
    design, matrix = learn_design(f"late * {time} + I({time} > 1980)", corpus)
    gap = 0.01 * (years - 1950)
    weights = dict(zip(design.terms, np.linalg.lstsq(matrix, is_late * gap)[0], strict=True))
    assert (weights["late"], weights[f"late:{time}"]) == pytest.approx((gap.mean(), 0.01))
    assert matrix[:, design.terms.index(f"I({time} > 1980)")].sum() == 9
    assert design.matrix(corpus[:3]) == pytest.approx(matrix[:3])


@pytest.mark.parametrize(
    "formula",
    ["I(center(x) * center(x))", "I(center(`a b`) + `a b` * scale(`a b`))", "I(scale(x) * scale(x))"],
)
def test_a_formula_that_new_documents_could_not_repeat_is_refused(formula):
    corpus = Corpus(np.ones((20, 1)), metadata={"x": np.arange(20.0), "a b": np.arange(20.0)})
    with pytest.raises(InputError, match="wrong covariates"):
        learn_design(formula, corpus)
    design, matrix = learn_design("I(center(x) ** 2)", corpus)
    assert design.matrix(corpus[:2]) == pytest.approx(matrix[:2])


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("party + s(date)", r"bs\(date, df=5\)"),
        ("~ s(`age in years`, 4)", r"bs\(`age in years`, df=5\)"),
        ("party + (1|president)", 'cluster="president"'),
        ("(1 + date | the speaker) + party", 'cluster="the speaker"'),
    ],
)
def test_the_forms_of_r_get_advice(formula, advice):
    with pytest.raises(InputError, match=advice):
        learn_design(formula, corpus_with())
