"""``task=transform``: a saved model applied to new documents."""

import logging
from dataclasses import asdict

import numpy as np

from torchtopics.analysis.fit import DocumentFit, unknown_shares
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import with_columns
from torchtopics.datasets import Dataset
from torchtopics.errors import InputError
from torchtopics.experiment import outputs
from torchtopics.experiment.config.names import NamesFile
from torchtopics.experiment.config.settings import RUNTIME_KEYS, Settings
from torchtopics.experiment.config.stored_run import write_run
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.output.doc_topics import Measures
from torchtopics.experiment.output.findings import survey_of, write_findings
from torchtopics.experiment.output.folder import MODEL, own_folder
from torchtopics.experiment.output.results import present
from torchtopics.fitted.inputs import note_empty, to_counts
from torchtopics.models import TopicModel
from torchtopics.training.ranks import launched_by_torchrun

logger = logging.getLogger(__name__)


def saved_model(settings: Settings, device: str) -> TopicModel:
    if launched_by_torchrun():
        raise InputError(f"task={settings.task['name']} runs in one process. Start it without torchrun.")
    model = parts.open_model(settings, str(settings.model_path))
    runtime = {key: getattr(settings, key) for key in RUNTIME_KEYS} | {"device": device}
    runtime |= {"encoder": settings.model["encoder"]} if settings.model.get("encoder") else {}
    model.set_params(**{key: value for key, value in runtime.items() if key in model.get_params()}).check()
    return model


def _measures(model: TopicModel, known: Corpus, whole: Corpus) -> Measures:
    fit = DocumentFit(model, known)
    return lambda docs, proportions: {
        "fit": fit(docs, proportions),
        "unknown_share": unknown_shares(known.lengths[docs], whole.lengths[docs]),
    }


def transform(settings: Settings, overrides: list[str], device: str) -> dict[str, float]:
    model = saved_model(settings, device)
    if settings.names:
        NamesFile(settings.names).apply(model)
    dataset = parts.build_dataset(settings, fixed=model.text_settings_)
    corpus = with_columns(dataset.corpus, to_counts(dataset.corpus, model), model.vocabulary_)
    corpus = parts.with_embeddings(settings, corpus, model)
    if not model.reads_embeddings:
        note_empty(corpus.counts)
    blocks = model.blocks_of(corpus)  # which checks their covariates or embeddings
    survey = survey_of(settings, corpus, settings.covariates)
    n_empty = int((np.diff(corpus.counts.indptr) == 0).sum())
    metrics: dict[str, float] = {"n_documents": len(corpus), "n_empty": n_empty}
    if model.has_probabilities or corpus.origin.settings:
        metrics["unknown_share"] = float(1 - corpus.lengths.sum() / dataset.corpus.lengths.sum())
        logger.info(
            f"The model does not know {metrics['unknown_share']:.1%} of the tokens, stop words aside."
        )
    with own_folder(settings, "transform") as folder:
        write_run(
            folder, {key: value for key, value in asdict(settings).items() if key != "model"}, overrides
        )
        outputs.write_metrics(folder, metrics)
        if settings.names:
            model.save(folder / MODEL)
        findings, measures = (
            write_findings(folder, model, survey, settings.seed),
            _measures(model, corpus, dataset.corpus),
        )
        present(
            folder,
            model,
            Dataset(dataset.name, corpus),
            blocks,
            settings.doc_topics,
            {},
            findings,
            None,
            measures,
        )
    return metrics
