"""AnnData's objects and files."""

import gzip
import shlex

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tests.cli.conftest import command  # noqa: F401
from tests.support import planted
from tests.test_manual import blocks
from torchtopics import LDA, Corpus, InputError, analysis, read_corpus
from torchtopics.corpus.given_matrix import is_on_disk

anndata = pytest.importorskip("anndata")
COUNTS = planted(150).corpus.counts
FORMS = {"csr": sp.csr_matrix, "csc": sp.csc_matrix, "dense": lambda counts: counts.toarray()}
GENES = [f"G{i}" for i in range(60)]


def cells(form="csr"):
    about = {
        "cluster": pd.Categorical(np.resize(["10", "2", "1"], 150), ["1", "2", "10"]),
        "depth": range(150),
    }
    about = pd.DataFrame(about, [f"cell{i}" for i in range(150)])
    return anndata.AnnData(FORMS[form](COUNTS.astype(np.float32)), about, pd.DataFrame(index=GENES))


def assert_is_whole(corpus):
    assert corpus.fingerprint == Corpus(COUNTS, GENES).fingerprint and corpus.counts.dtype == np.int32
    assert corpus.ids[7] == "cell7" and list(corpus.metadata["depth"]) == list(range(150))
    assert list(corpus.metadata["cluster"].cat.categories) == ["1", "2", "10"]


@pytest.mark.parametrize("form", FORMS)
def test_an_object_a_file_and_a_backed_object_give_the_same_corpus(form, tmp_path, monkeypatch):
    monkeypatch.setattr("torchtopics.corpus.given_matrix._CELLS_TOGETHER", 1000)
    cells(form).write_h5ad(path := tmp_path / "a.h5ad", compression="gzip")
    assert_is_whole(Corpus(cells(form)))
    cached = [read_corpus(path, cache=tmp_path / "cache") for _ in range(2)]
    for corpus in read_corpus(path), Corpus(anndata.read_h5ad(path, backed="r")), *cached:
        assert_is_whole(corpus)
        assert is_on_disk(corpus.counts) or form == "csc"


def test_a_model_takes_the_object_and_aligns_other_genes_by_name():
    data, settings = cells(), {"random_state": 0, "n_starts": 1, "max_iter": 20}
    model = LDA(4, **settings).fit(data)
    assert (
        model.components_ == LDA(4, **settings).fit(COUNTS).components_
    ).all() and model.vocabulary_ == GENES
    np.testing.assert_allclose(model.transform(data[:, ::-1].copy()), model.transform(COUNTS), atol=1e-6)
    np.testing.assert_allclose(
        np.vstack([*model.transform_batches(data, batch_size=40)]), model.transform(COUNTS), atol=1e-6
    )
    assert list(analysis.prevalence(model, data, "cluster")["cluster_"][:3]) == ["1", "2", "10"]


@pytest.mark.parametrize("place", ["layer", "raw"])
def test_the_counts_are_found_behind_a_normalised_matrix(place, tmp_path):
    data = cells()
    if place == "layer":
        data.layers["counts"] = data.X.copy()
    else:
        data.raw = data.copy()
        data = data[:, :20].copy()
    data.X = data.X.log1p()
    data.write_h5ad(tmp_path / "a.h5ad")
    assert_is_whole(Corpus(data))
    assert_is_whole(read_corpus(tmp_path / "a.h5ad"))


def test_normalised_values_alone_are_kept_with_a_warning(tmp_path, caplog):
    data = cells()
    data.X = data.X.log1p()
    data.write_h5ad(tmp_path / "a.h5ad")
    assert (read_corpus(tmp_path / "a.h5ad").counts != data.X).nnz == 0 and "are not whole" in caplog.text


def test_a_files_cells_can_be_selected_and_labelled(tmp_path):
    cells().write_h5ad(tmp_path / "a.h5ad")
    corpus = read_corpus(tmp_path / "a.h5ad", where={"cluster": 2}, sample=10)
    rows = corpus.metadata["depth"].to_numpy()
    assert len(rows) == 10 and set(rows % 3) == {1} and (corpus.counts != COUNTS[rows]).nnz == 0
    assert list(read_corpus(tmp_path / "a.h5ad", label_column="Cluster").labels[:2]) == ["10", "2"]
    (tmp_path / "b.h5ad").write_bytes((tmp_path / "a.h5ad").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"b\.h5ad is not an AnnData file, or is damaged"):
        read_corpus(tmp_path / "b.h5ad")


def test_the_manuals_page_runs(tmp_path, monkeypatch, command):  # noqa: F811
    rng, kinds = np.random.default_rng(0), np.arange(300) % 10
    cells = anndata.AnnData(sp.csr_matrix(rng.poisson(0.1 + 5 * (np.arange(50) // 5 == kinds[:, None]))))
    cells.obs["cell_type"] = [f"type {kind}" for kind in kinds]
    monkeypatch.chdir(tmp_path)
    cells.write_h5ad("cells.h5ad")
    for line in blocks("single-cells", "")[0].splitlines()[1:]:
        outcome = command(*shlex.split(line)[3:])
        assert outcome.code == 0, outcome.err
    names = {}
    exec(blocks("single-cells", "python")[0], names)
    by_command = pd.read_parquet("labels/doc_topics.parquet")["top_topic"]
    for topics in by_command, names["cells"].obsm["X_topics"].argmax(axis=1):
        assert len(set(zip(kinds, topics, strict=True))) == len(set(topics)) == 10


@pytest.mark.filterwarnings("ignore")
def test_a_file_in_the_layout_before_anndata_0_7_is_read(tmp_path):
    import h5py

    with h5py.File(tmp_path / "early.h5ad", "w") as file:
        file["X"] = COUNTS.toarray()
        file["obs"] = np.array(
            [(f"c{row}", row % 2) for row in range(150)], [("index", "S4"), ("batch", "i4")]
        )
        file["var"] = np.array([(gene,) for gene in GENES], [("index", "S4")])
    (tmp_path / "early.h5ad.gz").write_bytes(gzip.compress((tmp_path / "early.h5ad").read_bytes()))
    for name in "early.h5ad", "early.h5ad.gz":
        corpus = read_corpus(tmp_path / name)
        assert (corpus.counts != COUNTS).nnz == 0 and corpus.vocabulary == GENES and corpus.ids[1] == "c1"
