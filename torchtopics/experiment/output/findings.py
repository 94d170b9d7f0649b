"""A run's effects and shares by group: checked before training, and written after it."""

import logging
import re
from pathlib import Path

from torchtopics.analysis import plot_effects, plot_prevalence
from torchtopics.analysis.questions import Findings, Survey
from torchtopics.corpus import Corpus
from torchtopics.experiment.config.settings import Settings
from torchtopics.fitted.applied import Applied
from torchtopics.io.sheets import cells_of, write_frame

logger = logging.getLogger(__name__)

_DOTS_AN_INCH = 150


def survey_of(settings: Settings, corpus: Corpus, formula: str | None) -> Survey:
    return Survey(corpus, formula, settings.by_columns, settings.cluster, settings.period)


def write_findings(folder: Path, applied: Applied, survey: Survey, seed: int) -> Findings:
    findings = survey.answer(applied, seed)
    if findings.effects is not None:
        write_frame(folder / "effects.csv", findings.effects)
        plot_effects(findings.effects).savefig(folder / "effects.png", dpi=_DOTS_AN_INCH)
        logger.info(f"The effects of the covariates are in {folder / 'effects.csv'}")
    if findings.shares:
        import pandas as pd

        parts = []
        for column, table in findings.shares.items():
            name = re.sub(r"\W", "_", column)[:100]
            plot_prevalence(table).savefig(folder / f"prevalence_by_{name}.png", dpi=_DOTS_AN_INCH)
            groups = pd.DataFrame({"by": column, "group": cells_of(table.iloc[:, 2])}, dtype=object)
            parts.append(pd.concat([table.iloc[:, :2], groups, table.iloc[:, 3:]], axis=1))
        write_frame(folder / "prevalence.csv", pd.concat(parts))
        logger.info(f"The shares by {' and by '.join(findings.shares)} are in {folder / 'prevalence.csv'}")
    return findings
