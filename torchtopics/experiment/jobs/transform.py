"""``task=transform`` and ``extend``: a saved model applied to new documents, or first extended by them."""

import logging
from dataclasses import asdict

from torchtopics.analysis.questions.survey import Survey
from torchtopics.core.training.ranks import launched_by_torchrun
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import RUNTIME_KEYS
from torchtopics.experiment.config.inputs import MODEL
from torchtopics.experiment.config.names import NamesFile
from torchtopics.experiment.config.record import record_of
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.config.stored_run import write_run
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.output.folder import own_folder
from torchtopics.experiment.output.results import write_metrics, write_results
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.suitability import rejected_share
from torchtopics.models import TopicModel

logger = logging.getLogger(__name__)


def saved_model(settings: Settings, device: str) -> TopicModel:
    if launched_by_torchrun():
        raise InputError(f"task={settings.task['name']} runs in one process. Start it without torchrun.")
    model = parts.open_model(settings, str(settings.model_path))
    runtime = {key: getattr(settings, key) for key in RUNTIME_KEYS} | {"device": device}
    runtime |= {"encoder": settings.model["encoder"]} if settings.model.get("encoder") else {}
    model.set_params(**{key: value for key, value in runtime.items() if key in model.get_params()}).check()
    return model


def transform(settings: Settings, overrides: list[str], device: str, cautions: list[str]) -> dict[str, float]:
    model = saved_model(settings, device)
    parts.set_themes(settings, model)
    if settings.names:
        NamesFile(settings.names).apply(model)
    if settings.drop is not None:
        model = model.drop_topics(settings.drop)
    dataset = parts.build_dataset(settings, fixed=model.text_settings_)
    documents, is_extended = (
        parts.with_embeddings(settings, dataset.corpus, model),
        settings.task["name"] == "extend",
    )
    rejected_share(model, settings.doc_topics.reject)
    if is_extended:
        if model.reads_embeddings:  # so that the texts are encoded once
            documents = documents.with_embeddings(Applied(model, documents).features)
        model = model.extend(documents)
    applied = Applied(parts.at_level(settings, model), documents)
    corpus = applied.corpus
    if not model.reads_embeddings:
        corpus.note_empty()
    applied.blocks()  # which checks their covariates or embeddings
    survey = Survey(corpus, applied.has_topics, settings.asked(settings.covariates), settings.seed)
    record = record_of(settings, corpus)
    metrics: dict[str, float] = {"n_documents": len(corpus), "n_empty": int((~corpus.has_words).sum())}
    if is_extended and model.extension_:
        metrics["n_new_topics"] = len(model.extension_.topics)
    if model.has_probabilities or corpus.origin.settings:
        metrics["unknown_share"] = float(1 - corpus.lengths.sum() / corpus.whole_lengths.sum())
        logger.info(
            f"The model does not know {metrics['unknown_share']:.1%} of the tokens, stop words aside."
        )
    with own_folder(settings, settings.task["name"]) as folder:
        config = {key: value for key, value in asdict(settings).items() if key != "model"}
        write_run(folder, config | {"record": record}, overrides)
        write_metrics(folder, metrics)
        if settings.changes_model:
            model.save(folder / MODEL)
        findings = survey.answer(applied)
        write_results(
            folder,
            applied,
            dataset.name,
            settings,
            findings,
            {},
            cautions,
            with_tree=model if settings.changes_model else None,
        )
    return metrics
