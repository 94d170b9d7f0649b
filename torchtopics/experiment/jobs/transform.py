"""``task=transform`` and ``extend``: a saved model applied to new documents, or first extended by them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch

from torchtopics.analysis.questions.survey import Findings, Survey
from torchtopics.analysis.totals import Totals, sizes_of
from torchtopics.core.threads import ahead
from torchtopics.core.training.ranks import Ranks, launched_by_torchrun
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import note_empty
from torchtopics.errors import Incomplete, InputError
from torchtopics.experiment.config.arguments import RUNTIME_KEYS
from torchtopics.experiment.config.inputs import MODEL
from torchtopics.experiment.config.names import NamesFile
from torchtopics.experiment.config.record import JOB, job_of, record_of
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.config.stored_run import write_run
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.jobs.by_shard import ByShard
from torchtopics.experiment.jobs.labelling import Labeller, Tally
from torchtopics.experiment.output import doc_topics
from torchtopics.experiment.output.folder import RECEIPTS, own_folder, wanted_folder
from torchtopics.experiment.output.results import write_metrics, write_results
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.streaming import Reader
from torchtopics.fitted.suitability import rejected_share
from torchtopics.io.records import Block, with_ids
from torchtopics.io.request import Request
from torchtopics.models import TopicModel

logger = logging.getLogger(__name__)

_HELD_WHOLE = 2**25  # bytes of texts and metadata. A larger source streams
Item = TypeVar("Item")


def saved_model(settings: Settings, device: str) -> TopicModel:
    if launched_by_torchrun() and not settings.doc_topics.by_shard:
        unless = ", or set doc_topics.by_shard=true" * (settings.task["name"] == "transform")
        raise InputError(
            f"task={settings.task['name']} runs in one process. Start it without torchrun{unless}."
        )
    model = parts.open_model(settings, str(settings.model_path))
    runtime = {key: getattr(settings, key) for key in RUNTIME_KEYS} | {"device": device}
    runtime |= {"encoder": settings.model["encoder"]} if settings.model.get("encoder") else {}
    model.set_params(**{key: value for key, value in runtime.items() if key in model.get_params()}).check()
    return model


def _changed_model(settings: Settings, device: str) -> TopicModel:
    model = saved_model(settings, device)
    parts.set_themes(settings, model)
    if settings.names:
        NamesFile(settings.names).apply(model)
    if settings.drop is not None:
        model = model.drop_topics(settings.drop)
    rejected_share(model, settings.doc_topics.reject)
    return model


def _peeked(blocks: Iterator[Block]) -> tuple[list[Block], bool]:
    """The first ones, and whether those are all."""
    first, size = [], 0
    for block in blocks:
        first.append(block)
        if (size := size + block.size) > _HELD_WHOLE:
            return first, False
    return first, True


def _handed_over(first: list[Item]) -> Iterator[Item]:
    """So that none is held until the end."""
    while first:
        yield first.pop(0)


class Transforming:
    def __init__(self, settings: Settings, overrides: list[str], device: str, cautions: list[str]) -> None:
        self.settings, self.overrides, self.cautions = settings, overrides, cautions
        self.model = _changed_model(settings, device)

    def run(self) -> dict[str, float]:
        settings, request = self.settings, parts.streamed_request(self.settings)
        if request is None:
            dataset = parts.build_dataset(settings, fixed=self.model.text_settings_)
            return self._whole(dataset.name, dataset.corpus)
        if settings.doc_topics.by_shard:
            return self._by_shard(request)
        if isinstance(blocks := request.read(), Corpus):
            return self._whole(request.source.name, blocks)
        first, are_all = _peeked(blocks)
        if are_all:
            return self._whole(request.source.name, Reader(self.model, request.hints).corpus(first))
        return self._streamed(request, with_ids(chain(_handed_over(first), blocks)))

    def _labeller(self, request: Request) -> Labeller:
        return Labeller(self.settings, parts.at_level(self.settings, self.model), request)

    @contextmanager
    def _folder(self, record: dict[str, Any]) -> Iterator[Path]:
        with own_folder(self.settings, self.settings.task["name"]) as folder:
            config = {key: value for key, value in asdict(self.settings).items() if key != "model"}
            write_run(folder, config | {"record": record}, self.overrides)
            if self.settings.changes_model:
                self.model.save(folder / MODEL)
            yield folder

    def _survey(self, applied: Applied) -> Survey:
        settings = self.settings
        return Survey(applied.corpus, applied.has_topics, settings.asked(settings.covariates), settings.seed)

    def _metrics(self, sizes: np.ndarray, has_texts: bool = True) -> dict[str, float]:
        """From the ``sizes`` of ``Totals``."""
        n_docs, n_empty, n_known, n_tokens = sizes
        metrics: dict[str, float] = {"n_documents": int(n_docs), "n_empty": int(n_empty)}
        if not self.model.reads_embeddings:
            note_empty(int(n_empty), int(n_docs))
        if self.settings.task["name"] == "extend" and self.model.extension_:
            metrics["n_new_topics"] = len(self.model.extension_.topics)
        if self.model.has_probabilities or has_texts:
            metrics["unknown_share"] = float(1 - n_known / n_tokens) if n_tokens else 0.0
            logger.info(
                f"The model does not know {metrics['unknown_share']:.1%} of the tokens, stop words aside."
            )
        return metrics

    def _present(
        self,
        folder: Path,
        name: str,
        applied: Applied,
        findings: Findings,
        metrics: dict[str, float],
        totals: Totals | None = None,
    ) -> dict[str, float]:
        settings, shown = self.settings, metrics if totals else {}
        with_tree = self.model if settings.changes_model else None
        write_results(
            folder,
            applied,
            name,
            settings,
            findings,
            shown,
            self.cautions,
            with_tree=with_tree,
            totals=totals,
        )
        return metrics

    def _whole(self, name: str, corpus: Corpus) -> dict[str, float]:
        settings = self.settings
        documents = parts.with_embeddings(settings, corpus, self.model)
        if settings.task["name"] == "extend":
            if self.model.reads_embeddings:  # so that the texts are encoded once
                documents = documents.with_embeddings(Applied(self.model, documents).features)
            self.model = self.model.extend(documents)
        applied = Applied(parts.at_level(settings, self.model), documents)
        applied.blocks()  # which checks their covariates or embeddings
        survey, record = self._survey(applied), record_of(settings, applied.corpus)
        metrics = self._metrics(sizes_of(applied.corpus), bool(applied.corpus.origin.settings))
        with self._folder(record) as folder:
            write_metrics(folder, metrics)
            return self._present(folder, name, applied, survey.answer(applied), metrics)

    def _from_tally(
        self, folder: Path, name: str, labeller: Labeller, tally: Tally, **more: float
    ) -> dict[str, float]:
        if (rows := tally.sample.rows()) is None:
            raise InputError(
                "There are no documents"
                + " with the values of dataset.where" * bool(self.settings.dataset["where"])
                + "."
            )
        applied = Applied(labeller.model, labeller.reader.corpus([rows[0]]))
        metrics = self._metrics(tally.totals.sizes) | {"n_sampled": len(applied.corpus)} | more
        write_metrics(folder, metrics)
        findings = tally.totals.brought_to_all(self._survey(applied).answer(applied), applied)
        return self._present(folder, name, applied, findings, metrics, tally.totals)

    def _streamed(self, request: Request, blocks: Iterator[Block]) -> dict[str, float]:
        settings, labeller = self.settings, self._labeller(request)
        tally, counted = (
            Tally(settings, labeller.model.n_topics_, settings.task["sample"]),
            ahead(labeller.parts(blocks)),
        )
        first = [next(counted)]
        labeller.check(first[0][1])
        with self._folder(record_of(settings, None)) as folder:
            rows = labeller.rows(chain(_handed_over(first), counted), tally)
            doc_topics.write(folder / f"doc_topics.{settings.doc_topics.format}", rows)
            return self._from_tally(folder, request.source.name, labeller, tally)

    def _by_shard(self, request: Request) -> dict[str, float]:
        settings, labeller = self.settings, self._labeller(request)
        shards = ByShard(labeller, request)
        shards.check()
        ranks = Ranks.join(torch.device("cpu")) if launched_by_torchrun() else Ranks()
        ranks.wait()  # every rank has checked the folder before anything is written to it
        if ranks.rank > 0:
            ranks.wait()
            shards.label(cast(Path, wanted_folder(settings)), ranks)
            return {}
        with self._folder(record_of(settings, None) | {JOB: job_of(settings)}) as folder:
            (folder / RECEIPTS).mkdir(exist_ok=True)
            ranks.wait()
            shards.label(folder, ranks)
            tally, errors = shards.tally(folder)
            if errors:
                logger.warning(
                    f"These shards could not be labelled, and are left out: {', '.join(errors):.2000}."
                )
            if tally.totals.n_documents or not errors:
                metrics = self._from_tally(
                    folder, request.source.name, labeller, tally, n_failed_shards=len(errors)
                )
        if errors:
            reasons = "".join(f"\n  {name}: {error}" for name, error in errors.items())
            raise Incomplete(
                f"{len(errors):,} shard(s) are not labelled. Mend them, and run this command again.{reasons}"
            )
        return metrics
