"""The word-intrusion test of Chang et al. (2009), for people to take."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.corpus.text.settings import spelled
from torchtopics.corpus.text.tokenizer import fold
from torchtopics.errors import InputError
from torchtopics.fitted.words import top_columns
from torchtopics.io.paths import files_in
from torchtopics.io.sheets import inert, read_sheet, write_sheet
from torchtopics.tasks.foreign import Estimator, as_model

_N_SHOWN = 5


def write_intrusion_sheet(
    model: Estimator, sheet: str | os.PathLike[str], key: str | os.PathLike[str], seed: int = 0
) -> None:
    """Write a question for each topic to ``sheet``, and the answers to ``key``; both are CSV.

    A question is a topic's top five words and an intruder, shuffled. The intruder is among another
    topic's top ten, and in the lower half of this topic's words. A rater fills the column ``intruder``.
    """
    vocabulary = getattr(model, "vocabulary_", None)
    if vocabulary is None:
        raise InputError("An intrusion sheet needs a fitted model with a vocabulary.")
    vocabulary = spelled(vocabulary, getattr(model, "text_settings_", None))
    for path in sheet, key:
        if Path(path).exists():
            raise InputError(f"{path} exists, and may hold answers. Choose another name.")
    topics = as_model(model).components_
    rng, top = np.random.default_rng(seed), top_columns(topics, 10)
    questions, answers = [], []
    for number, topic in enumerate(rng.permutation(len(top)).tolist(), 1):
        weights, pool = topics[topic], np.setdiff1d(top, top[topic])
        if not len(pool):
            raise InputError("An intrusion sheet needs at least two topics with different top words.")
        unlikely = pool[weights[pool] <= max(np.median(weights), weights[pool].min())]
        intruder = rng.choice(unlikely)
        words = [vocabulary[word] for word in rng.permutation([*top[topic, :_N_SHOWN], intruder])]
        questions.append([number, *words, ""])
        answers.append([number, topic, vocabulary[intruder]])
    write_sheet(
        Path(sheet), ["question", *(f"word_{i + 1}" for i in range(_N_SHOWN + 1)), "intruder"], questions
    )
    write_sheet(Path(key), ["question", "topic", "intruder"], answers)


def score_intrusion_sheet(sheets: Any, key: str | os.PathLike[str]) -> dict[str, Any]:
    """Score one filled sheet, or a list of them. An answer is the word or its place, 1 to 6.

    Returns ``precision``, the share of answers that found the intruder, ``n_answers``, ``n_blank``
    and ``by_topic``. Chance is 1/6.
    """
    truth = {
        row["question"]: row for row in read_sheet(files_in(Path(key))[0], ["intruder", "question", "topic"])
    }
    marks: dict[int, list[bool]] = {}
    n_blank = 0
    columns = [f"word_{i + 1}" for i in range(_N_SHOWN + 1)]
    for path in map(Path, sheets if isinstance(sheets, list | tuple) else [sheets]):
        for row in read_sheet(files_in(path)[0], ["intruder", "question", *columns]):
            words, answer = [fold(inert(row[column])) for column in columns], fold(inert(row["intruder"]))
            right = truth.get(row["question"])
            if right is None or fold(inert(right["intruder"])) not in words:
                raise InputError(
                    f"Question {row['question']} of {path.name} does not belong to the key {key}."
                )
            if not answer:
                n_blank += 1
                continue
            if answer not in words and answer not in map(str, range(1, len(words) + 1)):
                raise InputError(
                    f"The answer {row['intruder']!r} to question {row['question']} of {path.name} "
                    "is not one of its words."
                )
            chosen = answer if answer in words else words[int(answer) - 1]
            marks.setdefault(int(right["topic"]), []).append(chosen == fold(inert(right["intruder"])))
    every = [mark for each in marks.values() for mark in each]
    if not every:
        raise InputError("No question has an answer in the column 'intruder'.")
    by_topic = {topic: float(np.mean(each)) for topic, each in sorted(marks.items())}
    return {
        "precision": float(np.mean(every)),
        "n_answers": len(every),
        "n_blank": n_blank,
        "by_topic": by_topic,
    }
