"""Cleaning removes the junk that a corpus has, and none of its content."""

import base64
import binascii
import logging
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchtopics import LDA, PLSA, Corpus, InputError, analysis, load, read_corpus
from torchtopics.corpus.text import junk
from torchtopics.corpus.text.collocations import collocations

WORDS = ["owls", "hunt", "mice", "rockets", "orbit", "mars", "bread", "needs", "yeast", "rivers", "carry"]
RNG = np.random.default_rng(0)
PLAIN = [" ".join(RNG.choice(WORDS, 12)) for _ in range(60)]
NOTICE = (
    "This message is confidential and meant only for its addressee. Delete it if it came to you in error."
)
UUENCODED = "begin 644 cat.gif\n" + "".join(binascii.b2a_uu(RNG.bytes(45)).decode() for _ in range(5))
DRESSED = {
    "markup": '<div class="post"><p>{}&nbsp;<br><script>track()</script><o:p></o:p></div>',
    "escaped": "&lt;span style=&quot;color: red&quot;&gt;{}&lt;/span&gt;",
    "urls": "{} https://shop.example.org/cart?item=7 www.example.com/help",
    "addresses": "{} (ann.lee@mail.example.com) ftp.cs.example.edu, vax.example.co.uk.",
    "headers": "From: Ann Lee\nX-Mailer: Pine\nReceived: by relay\n\twith smtp\nLines: 2\n\n{}",
    "windows": "From: Ann Lee <ann@example.com>\r\nTo: Bob\r\nDate: Monday\r\n\r\n{}\r\n",
    "reply": "On Mon, 3 May 2021, Ann Lee wrote:\n> {}",
    "forwarded": "{}\n-----Original Message-----\nFrom: Ann Lee\nSent: Monday\nTo: Bob\n",
    "uuencoded": "{}\n" + UUENCODED.replace("{", "{{").replace("}", "}}"),
    "base64": "{}\n" + base64.encodebytes(RNG.bytes(200)).decode(),
    "footer": "{}\nKind regards,\nSent from my phone\n" + NOTICE,
    "one line": "{} " + base64.b64encode(RNG.bytes(400)).decode(),
    "page": "<p>{}</p>\n<script>\nvar tracker = analytics();\n</script><p>" + NOTICE + "</p>",
    "part": "{}\nContent-Type: image/gif\nContent-Transfer-Encoding: base64\n",
    "banner": NOTICE + "\n{}",
}


def counted(corpus):
    return corpus.vocabulary, corpus.counts.toarray().tolist()


@pytest.mark.parametrize("kind", DRESSED)
def test_texts_in_junk_are_counted_as_the_plain_ones_and_so_are_new_ones(kind, tmp_path):
    dressed = [DRESSED[kind].format(text) for text in PLAIN]
    corpus = Corpus.from_texts(dressed, min_df=1)
    assert counted(corpus) == counted(Corpus.from_texts(PLAIN))
    assert len(Corpus.from_texts(dressed, clean=False).vocabulary) > len(WORDS)

    PLSA(2, max_iter=3, random_state=0).fit(corpus).save(tmp_path / "model")
    table = analysis.document_table(load(tmp_path / "model"), [DRESSED[kind].format("owls hunt")])
    assert table["unknown_share"].tolist() == [0]
    assert b"addressee" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("clean", ["auto", True])
@pytest.mark.parametrize(
    "content",
    [
        "price<cost and margin>zero",
        "List<String> and Map<Key> in ASP.NET, asp.net, Amazon.com, Node.js and java.net.URL",
        "AT&T bought R&D&copy shops",
        "Problem: it rains\nCause: clouds",
        "Date: Monday\nTo: Paris",
        "I mailed the bank about my frozen mortgage @ noon and then the manager wrote:\nno",
        "Awww...thanks for df.loc.at, react@18.2.0 and W@x.T",
        "Help me\nMY CARD WAS STOLEN YESTERDAY AND NOBODY AT THE BANK WILL HELP\n"
        "MONEY IS STILL LEAVING MY ACCOUNT AND I WANT A FULL REFUND NOW\nIMMEDIATELY!",
        "As Orwell writes:\nwar is peace",
    ],
)
def test_content_stays_even_among_every_kind_of_junk(content, clean):
    others = [form.format(f"{text} {kind}") for kind, form in DRESSED.items() for text in PLAIN[:6]]
    corpus = Corpus.from_texts([content, *others], clean=clean)
    assert set(corpus.origin.settings.junk) >= {"attachments", "markup", "mail", "urls", "addresses"}
    kept = [corpus.vocabulary[column] for column in corpus.counts[0].indices]
    assert kept == Corpus.from_texts([content], clean=False).vocabulary


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (
            "From: ann@example.com\nDate: Monday\nMessage: owls hunt\nAgent: mice hide",
            "message owls hunt agent mice hide",
        ),
        ("From: ann@example.com\nSubject: owls\n hunt\nTo: Bob\n    mice hide", "owls hunt mice hide"),
        ("<p>The &lt;script&gt; tag ends with &lt;/script&gt;</p>", "script tag ends script"),
        ("if owl<b and fox>hare then <b>bold</b>", "owl fox hare bold"),
        (
            "请看https://example.com/a，电池很差。電池のでann@example.comに連絡",
            "请看 电池很差 電池ので に連絡",
        ),
    ],
)
def test_only_the_junk_goes_from_a_text_that_has_both(text, content):
    assert counted(Corpus.from_texts([text])) == counted(Corpus.from_texts([content], clean=False))


def test_a_subject_stays_even_if_many_posts_share_it():
    posts = [f"From: a@b.example\nSubject: Re: Lunar eclipse\nLines: 1\n\n{text}" for text in PLAIN]
    assert counted(Corpus.from_texts(posts)) == counted(
        Corpus.from_texts([f"lunar eclipse {text}" for text in PLAIN])
    )


def test_a_kind_that_the_corpus_hardly_has_stays_unless_it_is_asked_for():
    texts = [*PLAIN, "why is <br> not closed at www.example.com @support"]
    assert {"br", "example", "support"} <= set(Corpus.from_texts(texts).vocabulary)
    assert {"br", "example", "support"}.isdisjoint(Corpus.from_texts(texts, clean=True).vocabulary)
    with pytest.raises(InputError, match="auto, true or false"):
        Corpus.from_texts(texts, clean="yes")


ANSWERS = ["The price is much too high", "Delivery was far too slow", "Nobody answered my calls"]
STORY = "\n".join(f"{first} {second} went up again today" for first, second in pairwise(WORDS))


@pytest.mark.parametrize(
    "texts",
    [
        [*PLAIN, *ANSWERS * 20],
        [*PLAIN, *("\n".join(RNG.permutation(ANSWERS)[: 1 + i % 3]) for i in range(60))],
        [*(f"{text}\n{ANSWERS[0]}" for text in PLAIN[:8]), *[ANSWERS[0]] * 9],
        [*PLAIN, *(f"{text[:40]}\n{STORY}" for text in PLAIN[:6])],
        [f"{text}\n2 eggs\n1 cup sugar\n{text[::-1]}" for text in PLAIN],
        [f"Thread on {WORDS[i % 10]} again\n{text}" for i, text in enumerate(PLAIN)],
        [f"{text} and the\n{['shock waves.', 'United States.'][i % 2]}" for i, text in enumerate(PLAIN)],
        [f"{text}.\n\nThe battery drains too fast" if i % 3 == 0 else text for i, text in enumerate(PLAIN)],
        [f"Where to find {WORDS[i % 4]} today\n{text}" for i, text in enumerate(PLAIN)],
        [f"{text}.\nPay April {i % 3}" for i, text in enumerate(PLAIN)],
    ],
    ids=[
        "answers",
        "ticked boxes",
        "also alone",
        "one story",
        "ingredients",
        "titles",
        "wrapped prose",
        "a common remark",
        "four titles",
        "figures",
    ],
)
def test_shared_lines_that_are_content_stay(texts):
    assert counted(Corpus.from_texts(texts)) == counted(Corpus.from_texts(texts, clean=False))


def test_a_common_answer_in_a_column_of_its_own_stays(tmp_path):
    frame = pd.DataFrame({"liked": PLAIN, "disliked": ANSWERS * 20})
    frame.to_csv(tmp_path / "a.csv", index=False)
    columns = ["liked", "disliked"]
    assert "price" in Corpus.from_frame(frame, columns).vocabulary
    for cache in None, tmp_path / "cache":
        assert "price" in read_corpus(tmp_path / "a.csv", text_column=columns, cache=cache).vocabulary


def test_a_corpus_is_cleaned_alike_in_any_order_and_on_disk_and_says_so_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("torchtopics.corpus.text.cleaning._SAMPLE", 40)
    texts = [DRESSED[kind].format(text) for kind in ("footer", "urls") for text in PLAIN]
    texts.append(DRESSED["base64"].format("owls"))
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "a.csv", index=False)
    with caplog.at_level(logging.INFO, "torchtopics"):
        on_disk = read_corpus(tmp_path / "a.csv", cache=tmp_path / "cache")
    assert caplog.text.count("encoded attachments; URLs; 3 lines of boilerplate") == 1
    assert caplog.text.count("Columns of") == 1 and on_disk.vocabulary == sorted(WORDS)
    assert on_disk.origin.settings == Corpus.from_texts(texts[::-1]).origin.settings


def test_texts_are_shown_as_they_were_written():
    texts = [DRESSED["markup"].format(text) for text in PLAIN]
    model = LDA(2, max_iter=5, random_state=0).fit(texts)
    assert set(analysis.typical_documents(model, texts, 0)["text"]) <= set(texts)


def test_a_later_batch_does_not_change_a_models_cleaning():
    model = PLSA(2, max_iter=3, random_state=0).fit(PLAIN)
    model.partial_fit(Corpus.from_texts([DRESSED["urls"].format(text) for text in PLAIN]))
    assert model.text_settings_.removed == [] and "cart" in model.vocabulary_


@given(st.text("ab <>&@.:\n-", max_size=60))
def test_cleaning_makes_up_no_letters(text):
    assert set(junk.without(junk.KINDS, text)) <= set(text) | {" "}


def test_the_phrases_for_names_come_from_the_cleaned_texts():
    texts = [f"owl{n} hunts at night http://a.org/barn-mice" for n in range(9)]
    settings = Corpus.from_texts(texts).origin.settings
    assert collocations(texts, settings, {"barn", "mice"}) == []
