"""The other libraries. Their clocks run for training alone, not for loading or converting the corpus.

Each leaves its topics in a file for ``bench.speed`` to score, so that no peer's process imports torch.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
import uuid
import warnings

import numpy as np
import scipy.sparse as sp

from bench.jobs import THREADS, WORK, fresh_folder, peak_gb
from bench.quality import ALPHA, BETA, log_joint, split

ENSEMBLE = 8  # fits in a peer's ensemble


def token_lists(counts):
    names = np.array([f"w{word}" for word in range(counts.shape[1])], object)
    for start, end in zip(counts.indptr[:-1], counts.indptr[1:], strict=True):
        yield names[np.repeat(counts.indices[start:end], counts.data[start:end])].tolist()


def _kept(topic_word, **priors):
    name = f"topics-{uuid.uuid4().hex}.npz"
    np.savez(WORK / name, topic_word=topic_word.astype(np.float32), **priors)
    return name


def _gibbs_result(curve, assignments, train, n_topics, **priors):
    """``curve`` is (sweep, seconds, the library's own log p(w, z) / N).

    It is shifted so that its last point is the shared function's value for the final counts.
    """
    result = {"peak_gb": peak_gb(), "seconds": curve[-1][1], "sweeps": curve[-1][0]}
    if assignments is None:
        return result
    docs, words, topics = assignments()
    assert len(docs) == train.sum()
    ones = np.ones(len(docs), np.int32)
    topic_word = sp.csr_matrix((ones, (topics, words)), (n_topics, train.shape[1]))
    final = log_joint(sp.csr_matrix((ones, (docs, topics)), (train.shape[0], n_topics)), topic_word)
    shift = final - curve[-1][2]
    return result | {
        "log_joint": final,
        "shift": shift,
        "curve": [(seconds, value + shift) for _, seconds, value in curve],
        "topics": _kept(topic_word.toarray(), **priors),
    }


def _read_state(path):
    docs, words, topics = np.loadtxt(path, "i4,U8,i4", usecols=(0, -2, -1), unpack=True)
    return docs, np.strings.lstrip(words, "w").astype(np.int32), topics


def tomotopy(corpus, n_topics, sweeps=200, learn=False, seed=1):
    import tomotopy

    warnings.simplefilter("ignore")  # that results vary with several workers
    train = split(corpus)[0]
    model = tomotopy.LDAModel(k=n_topics, alpha=ALPHA, eta=BETA, seed=seed)
    if not learn:
        model.optim_interval = 0
    for tokens in token_lists(train):
        model.add_doc(tokens)
    model.train(0)
    curve, seconds, step = [], 0.0, min(sweeps, 10)
    for sweep in range(step, sweeps + 1, step):
        began = time.perf_counter()
        model.train(step, workers=THREADS)
        seconds += time.perf_counter() - began
        curve.append((sweep, seconds, model.ll_per_word))

    def assignments():
        columns = np.array([int(word[1:]) for word in model.used_vocabs])
        words, topics = (
            np.concatenate([getattr(doc, part) for doc in model.docs]) for part in ("words", "topics")
        )
        return (
            np.repeat(np.arange(len(model.docs)), [len(doc.words) for doc in model.docs]),
            columns[words],
            topics,
        )

    priors = {"alpha": np.array(model.alpha)} if learn else {}
    return _gibbs_result(curve, assignments if sweeps >= 200 else None, train, n_topics, **priors)


def _topica_model(train, n_topics, seed=1, **options):
    import topica

    documents = topica.Corpus.from_documents(list(token_lists(train)))
    priors = {"alpha_sum": ALPHA * n_topics, "beta": BETA, "optimize_interval": 0}
    return topica.LDA(n_topics, seed=seed, num_threads=THREADS, **priors, **options), documents


def _topica_estimate(corpus, n_topics, options, **fit_options):
    """A fit that is judged by the library's own estimate of the topics."""
    train = split(corpus)[0]
    model, documents = _topica_model(train, n_topics, **options)
    began = time.perf_counter()
    model.fit(documents, keep_theta_draws=False, check_every=0, progress=False, **fit_options)
    result = {"seconds": time.perf_counter() - began, "peak_gb": peak_gb()}
    topics = np.zeros((n_topics, train.shape[1]))
    topics[:, [int(word[1:]) for word in model.vocabulary]] = model.topic_word
    return result | {"topics": _kept(topics, beta=0)}


def topica_averaged(corpus, n_topics):
    """200 sweeps in all, since the samples are taken after ``iters``."""
    return _topica_estimate(corpus, n_topics, {}, iters=100, num_samples=20, sample_interval=5)


def topica_cvb0(corpus, n_topics, passes):
    return _topica_estimate(corpus, n_topics, {"sampler": "cvb0"}, iters=passes) | {"passes": passes}


def topica_ensemble(corpus, n_topics, seed):
    import topica

    train, runs = split(corpus)[0], []
    members = [_topica_model(train, n_topics, seed * ENSEMBLE + member) for member in range(ENSEMBLE)]
    began = time.perf_counter()
    for model, documents in members:
        model.fit(
            documents, iters=200, num_samples=1, sample_interval=0, keep_theta_draws=False, progress=False
        )
        runs.append(model)
    result = topica.ensemble(runs)
    seconds, topics = time.perf_counter() - began, np.zeros((n_topics, train.shape[1]))
    topics[:, [int(word[1:]) for word in result.vocabulary]] = result.topic_word
    return {"seconds": seconds, "topics": _kept(topics, beta=1e-9)}


def topica(corpus, n_topics, sweeps=200, seed=1):
    train = split(corpus)[0]
    model, documents = _topica_model(train, n_topics, seed)
    curve, began = [], time.perf_counter()
    model.fit(
        documents,
        iters=sweeps,
        num_samples=1,
        sample_interval=0,
        keep_theta_draws=False,
        progress_interval=min(sweeps, 10),
        check_every=0,
        progress=lambda sweep, total, facts: curve.append((sweep, time.perf_counter() - began, facts["ll"])),
    )

    def assignments():
        state = fresh_folder("topica") / "state.gz"
        model.save_state(str(state))
        return _read_state(state)

    return _gibbs_result(curve, assignments if sweeps >= 200 else None, train, n_topics)


def mallet(corpus, n_topics, sweeps=200, seed=1):
    program = os.environ.get("MALLET") or shutil.which("mallet")
    if not program or not os.path.exists(program):
        return {"missing": "mallet"}
    train, folder = split(corpus)[0], fresh_folder("mallet")
    home = os.path.dirname(os.path.dirname(os.path.realpath(program)))
    # Its launcher fixes the heap at 1 GB.
    java = [
        shutil.which("java", path=f"{os.path.dirname(program)}:{os.environ['PATH']}"),
        "-Xmx8g",
        "-cp",
        f"{home}/class:{home}/lib/*",
    ]
    with (folder / "docs.txt").open("w") as out:
        out.writelines(f"{doc}\tx\t{' '.join(tokens)}\n" for doc, tokens in enumerate(token_lists(train)))
    load = (
        "cc.mallet.classify.tui.Csv2Vectors --input docs.txt --output docs.bin --keep-sequence "
        "--token-regex \\S+"
    )
    subprocess.run([*java, *load.split()], cwd=folder, check=True)
    options = f"""cc.mallet.topics.tui.TopicTrainer --input docs.bin --num-topics {n_topics}
        --alpha {ALPHA * n_topics} --beta {BETA} --num-iterations {sweeps} --optimize-interval 0
        --num-threads {THREADS} --random-seed {seed} --show-topics-interval 0"""
    curve, command = [], [*java, *options.split(), *(["--output-state", "state.gz"] if sweeps >= 200 else [])]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            if line.startswith("total tokens"):
                began = time.perf_counter()
            elif match := re.match(r"<(\d+)> LL/token: (\S+)", line):
                curve.append((int(match[1]), time.perf_counter() - began, float(match[2])))
    return _gibbs_result(
        curve, (lambda: _read_state(folder / "state.gz")) if sweeps >= 200 else None, train, n_topics
    )


def _variational_result(began, topics):
    return {"seconds": time.perf_counter() - began, "peak_gb": peak_gb(), "topics": _kept(topics, beta=0)}


def gensim(corpus, n_topics, passes=5):
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore

    train = split(corpus)[0]
    documents = list(Sparse2Corpus(train, documents_columns=False))
    words = {word: str(word) for word in range(train.shape[1])}
    began = time.perf_counter()
    model = LdaMulticore(
        documents,
        n_topics,
        words,
        workers=THREADS,
        passes=passes,
        alpha=ALPHA,
        eta=BETA,
        eval_every=None,
        random_state=0,
    )
    return _variational_result(began, model.state.get_lambda())


def gensim_ensemble(corpus, n_topics, seed, passes=5):
    """It keeps only the topics that it finds stable, which may be none."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import EnsembleLda

    train = split(corpus)[0]
    documents = list(Sparse2Corpus(train, documents_columns=False))
    began = time.perf_counter()
    model = EnsembleLda(
        topic_model_class="lda",
        num_models=ENSEMBLE,
        ensemble_workers=THREADS,
        corpus=documents,
        id2word={word: str(word) for word in range(train.shape[1])},
        num_topics=n_topics,
        passes=passes,
        alpha=ALPHA,
        eta=BETA,
        eval_every=None,
        random_state=seed,
    )
    return _variational_result(began, np.reshape(model.get_topics(), (-1, train.shape[1])))


def sklearn_lda(corpus, n_topics, passes=5):
    from sklearn.decomposition import LatentDirichletAllocation

    train = split(corpus)[0]
    model = LatentDirichletAllocation(
        n_topics,
        doc_topic_prior=ALPHA,
        topic_word_prior=BETA,
        max_iter=passes,
        n_jobs=THREADS,
        random_state=0,
    )
    began = time.perf_counter()
    return _variational_result(began, model.fit(train).components_)


def _per_iteration(fit, few=2, many=12):
    """The difference of two fits, so that set-up does not count."""
    seconds = []
    for n_iter in few, few, many:  # the first also compiles
        began = time.perf_counter()
        fit(n_iter)
        seconds.append(time.perf_counter() - began)
    return {"iteration_seconds": (seconds[2] - seconds[1]) / (many - few)}


def kl_nmf(corpus, n_topics):
    from sklearn.decomposition import NMF

    counts = split(corpus)[0].astype(np.float32)
    options = {"solver": "mu", "beta_loss": "kullback-leibler", "init": "random", "tol": 0, "random_state": 0}
    warnings.simplefilter("ignore")
    return _per_iteration(lambda n_iter: NMF(n_topics, max_iter=n_iter, **options).fit(counts), 1, 6)


def enstop(corpus, n_topics):
    if package := importlib.util.find_spec("enstop"):  # skip its __init__, a minute of compiling other models
        sys.modules["enstop"] = importlib.util.module_from_spec(package)
    from enstop.plsa import PLSA

    np.float = float  # enstop still uses this alias, which NumPy removed
    counts = split(corpus)[0]
    return _per_iteration(
        lambda n_iter: PLSA(n_topics, n_iter=n_iter, n_iter_per_test=1000, tolerance=0, random_state=0).fit(
            counts
        )
    )
