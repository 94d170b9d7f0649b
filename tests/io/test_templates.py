"""Tweets, forms and templates: what is content stays, and what is noise goes or is named."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.conftest import command  # noqa: F401
from torchtopics import LDA, Corpus, analysis, load

RNG = np.random.default_rng(0)
SUBJECTS = [
    "bag lost luggage claim belt",
    "delay late hours waiting gate",
    "seat upgrade window aisle legroom",
]
OWN = [" ".join(RNG.choice(SUBJECTS[n % 3].split(), 8)) for n in range(300)]
AIRLINES = RNG.choice(["Norda", "Sudair", "Westjet"], 300)
CANNED = [
    "the customer was billed twice, so we refunded the duplicate invoice to the original card.",
    "the account had been phished, so we reset the password and revoked every active session.",
    "the firmware was out of date, so we flashed the new firmware and verified the driver.",
]
PARAGRAPH = "We are an equal opportunity employer and value diversity regardless of race, religion or gender."


def words(texts, **settings):
    return set(Corpus.from_texts(texts, **settings).vocabulary)


def test_handles_go_where_they_are_evident_and_stay_where_they_are_rare():
    assert words([f"@{name} {text}" for name, text in zip(AIRLINES, OWN, strict=True)]) == words(OWN)
    assert "staticmethod" in words([*OWN, *[f"use @staticmethod {n}" for n in range(9)]])


@pytest.mark.parametrize("saved", [repr, lambda data: repr(data)[2:-1]])
def test_texts_that_were_saved_as_bytes_are_decoded(saved):
    texts = [f"The café’s {text}…\nnever \U0001f621" for text in OWN]
    assert words([saved(text.encode()) for text in texts]) == words(texts)
    assert "xampp" in words([f"{text} C:\\xampp\\new" for text in OWN])


@pytest.mark.parametrize(
    "form", ["{}\nResolution: {}", "{}\n{}", "{}\nResolution: {}\nKind regards,\nSent from my phone"]
)
def test_canned_answers_stay(form):
    found = words([form.format(text, CANNED[n % 7 % 3]) for n, text in enumerate(OWN)])
    assert {"refunded", "password", "firmware"} <= found and "regards" not in found


def test_a_forms_fields_are_no_mail_headers():
    towns = RNG.choice(["Lisbon", "Oslo", "Dublin"], (300, 2))
    texts = [
        f"From: {a}\nTo: {b}\nDate: 2024-03-22\nSubject: trip\n\n{text}"
        for (a, b), text in zip(towns, OWN, strict=True)
    ]
    assert {"lisbon", "oslo", "dublin"} <= words(texts)


def test_a_topic_of_repeated_sentences_is_marked_but_a_forms_answers_and_common_ones_are_not(tmp_path):
    LDA(4, random_state=0).fit([f"{text}. {PARAGRAPH * (n % 2)}" for n, text in enumerate(OWN)]).save(
        tmp_path / "model"
    )
    model = load(tmp_path / "model")
    assert [k for k, mark in enumerate(model.topic_marks_) if mark == "boilerplate"] == [
        *model.predict([PARAGRAPH])
    ]
    for texts in (
        [f"{text}\nResolution: {CANNED[n % 7 % 3]}" for n, text in enumerate(OWN)],
        OWN + CANNED * 50,
    ):
        assert "boilerplate" not in LDA(6, random_state=0).fit(texts).topic_marks_


def test_the_table_of_what_was_removed_has_each_share():
    texts = [
        f"the {text} http://a.org/shop\nSent from my phone" for text in OWN[:100]
    ]  # 1 + 8 + 3 + 4 tokens
    shares = analysis.removed_table(Corpus.from_texts(texts)).set_index("removed")["share"].to_dict()
    assert shares == pytest.approx({"Sent from my phone": 4 / 16, "URLs": 3 / 16, "the": 1 / 16})


def test_a_run_says_which_topics_reproduce_a_column_and_lists_what_it_removed(command):  # noqa: F811
    texts = [
        f"the {name} {name}help {name}cares {text.split()[0]} n{n}x"
        for n, (name, text) in enumerate(zip(AIRLINES, OWN, strict=True))
    ]
    pd.DataFrame({"text": texts, "airline": AIRLINES, "shuffled": RNG.permutation(AIRLINES)}).to_csv(
        "a.csv", index=False
    )
    outcome = command("dataset.path=a.csv", "n_topics=3", "output_dir=out")
    assert set(pd.read_csv("out/topics.csv")["reproduces"]) == {f"airline = {name}" for name in AIRLINES}
    assert (
        "merely reproduce a column" in outcome.out and pd.read_csv("out/removed.csv")["removed"][0] == "the"
    )
    corpus = Corpus.from_texts(OWN, metadata={"airline": AIRLINES})
    assert "reproduces" not in analysis.topic_table(LDA(3, random_state=0).fit(corpus), corpus)
