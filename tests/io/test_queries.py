"""Query files and judgments."""

import pytest

from torchtopics import LDA, InputError
from torchtopics.datasets import load_dataset
from torchtopics.io.collections.qrels import read_qrels
from torchtopics.tasks import Retrieval

QUERIES = {"7": "barn owls", "3": "tide & moon"}


def each(template, before="", after=""):
    return before + "".join(template.format(*pair) for pair in QUERIES.items()) + after


@pytest.fixture
def load(tmp_path):
    def load_files(name, content, qrels="7 0 a 1\n3 0 b 1\n", **options):
        (tmp_path / "docs.csv").write_text("id,text\na,owls hunt by a barn\nb,moon and tide\n7,barn owls\n")
        (tmp_path / name).write_text(content)
        (tmp_path / "qrels").write_text(qrels)
        paths = {"path": tmp_path / "docs.csv", "queries": tmp_path / name, "qrels": tmp_path / "qrels"}
        return load_dataset("file", **paths, **options)

    return load_files


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        (
            "q.xml",
            each('<topic number="{}">\n<query>{}</query>\n<narrative>no</narrative></topic>', "<t>\n"),
            {},
        ),
        (
            "q.xml",
            each("<topic id='{}'><![CDATA[{}]]></topic>", '<?xml version="1.0"?>\n<all>', "</all>"),
            {},
        ),
        ("q.xml", each("<query><number>{}</number><text>{}</text></query>\n", "<parameters>\n"), {}),
        ("q", each('<top lang="en">\n<num n="x"> Number: {}\n<title type="a"> {}\n<desc> no\n</top>\n'), {}),
        ("q.tsv", each("{}\t{}\n", after="9\tnot judged\tstray\n"), {"query_text_column": 2}),
        ("q.txt", each("{} {}\n"), {}),
        ("q.txt", each("{}:{}\n"), {}),
        ("q.csv", each("{},{}\n", "num,title\n"), {}),
        ("q.csv", each("{1}#{0}\n"), {"query_delimiter": "#", "query_header": False, "query_id_column": 2}),
    ],
    ids=lambda value: str(value)[:16],
)
def test_queries_keep_their_ids(name, content, options, load):
    assert load(name, content, **options).queries == QUERIES


def test_ids_that_are_text_or_start_at_zero_stay(load):
    assert load("q.tsv", "Q-1\towls\nQ-2\ttide\n", "Q-1 a\nQ-2 b").queries == {"Q-1": "owls", "Q-2": "tide"}
    assert load("q.txt", "0\towls\n1\ttide\n", "1 b").queries == {"1": "tide"}
    assert load("q.txt", "covid-19 owls\ncovid-19 tide\n", "2 b").queries == {"2": "covid-19 tide"}


def test_a_query_files_errors_name_its_own_options(load):
    with pytest.raises(InputError, match="query_id_column to one of: a, b, text"):
        load("q.csv", "a,b,text\n7,1,owls\n3,2,tide\n")
    with pytest.raises(InputError, match=r"row 3.*would be cut.*query_text_column"):
        load("q.csv", "7,barn owls\n3,the tide\n9,moon, stars and tide\n4,a fox\n")
    with pytest.raises(InputError, match="no number or id"):
        load("q.xml", "<topics><topic><query>owls</query></topic></topics>")


@pytest.mark.parametrize(
    "text",
    [
        "  1   a,b\t0\t0.00\n  2   c\t0\t0.00\n",
        "1 0 a,b 1\n2 0 c 1",
        '1,"a,b",1\n2,c,1',
        "1 0\ta,b\t1\n2 0\tc\t1",
    ],
)
def test_judgments_have_one_separator(text):
    assert read_qrels(text.splitlines(), "qrels") == {"1": {"a,b": 1}, "2": {"c": 1}}


def test_two_grades_for_a_pair_are_reported(caplog):
    assert read_qrels(["1 0 a 2", "1 0 b 1", "1 0 a 0"], "qrels") == {"1": {"a": 2, "b": 1}}
    assert "two grades" in caplog.text and "line 3" in caplog.text


@pytest.mark.parametrize(("text", "precision"), [("barn owls", 1.0), ("barn barn owls", 0.5)])
def test_a_document_is_left_out_only_if_it_is_the_query_in_id_and_text(text, precision, load):
    data = load("q.tsv", f"7\t{text}\n3\ttide\n", "7 0 a 1")
    assert Retrieval(data.corpus, data.queries, data.qrels).run(LDA(2, max_iter=2))["bm25_map"] == precision


@pytest.mark.parametrize(
    ("query_shift", "doc_shift", "fault"),
    [(0, 1, "document ids are one too high"), (-1, 0, "query ids are one too low"), (-1, 1, "low and their")],
)
def test_judgments_that_count_from_another_number_are_refused(query_shift, doc_shift, fault, tmp_path):
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    wanted = [7 * number % 20 for number in range(1, 17)]
    (tmp_path / "docs.txt").write_text("\n".join(f"{word} in a barn" for word in words))
    (tmp_path / "queries.txt").write_text("\n".join(f"barn {words[doc]}" for doc in wanted))

    def task(query_shift, doc_shift):
        lines = [f"{query + query_shift} 0 {doc + doc_shift} 1" for query, doc in enumerate(wanted, 1)]
        (tmp_path / "qrels").write_text("\n".join(lines))
        paths = {"path": "docs.txt", "queries": "queries.txt", "qrels": "qrels"}
        data = load_dataset("file", **{key: tmp_path / name for key, name in paths.items()})
        return Retrieval(data.corpus, data.all_queries, data.qrels)

    assert task(0, 0).run(LDA(2, max_iter=2))["bm25_map"] == 1
    with pytest.raises(InputError, match=fault):
        task(query_shift, doc_shift)
