"""From the files of earlier format versions to today's. Each step changes a header and arrays in place."""

from typing import Any

import numpy as np

from torchtopics.io.model_file import FOLD_IN_STEPS_BEFORE_7


def _from_version_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """LDA had one method, and a checkpoint's schedule followed from its settings."""
    settings = header["settings"]
    if header["model"] == "LDA" and "class" not in header:
        header["settings"] = {"method": "gibbs", "tol": None, "n_samples": None} | settings
    if "local/z" in arrays:
        n_sweeps, burn_in = settings["max_iter"], settings["burn_in"]
        if burn_in is None:
            learned = "auto" in (settings["alpha"], settings["beta"])
            burn_in = int((0 if header["checkpoint"]["warm"] else 0.5 if learned else 0.85) * n_sweeps)
        arrays["shared/schedule"] = np.tile([n_sweeps, burn_in, 1], (len(arrays["local/z"]), 1))


def _from_version_2(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """PLSA did not keep its topics' sizes. They are estimated as if its rarest word had occurred once."""
    if header["model"] == "PLSA":
        shares, proportions = arrays["fitted/background_"], arrays["fitted/doc_topic_"]
        means = (proportions.sum(axis=1, dtype=np.float64) + 1 / proportions.shape[2]) / (
            proportions.shape[1] + 1
        )
        arrays["fitted/topic_sizes_"] = (means / shares[shares > 0].min()).astype(np.float32)


def _from_version_3(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Texts were read by the first rules, with no cleaning or phrases."""
    if header["text"]:
        header["text"] |= {"clean": False, "phrases": [], "text_rules": 1, "spellings": {}}


def _from_version_4(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """There were no covariates or names."""
    header["notes"] = {}
    if header["model"] == "LDA" and "class" not in header:
        header["settings"] = {"covariates": None} | header["settings"]


def _from_version_5(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """A fit's other facts were loose notes. It kept no trace of a merge, or of single documents,
    and had one start. Cleaning was all or nothing.
    """
    notes, checkpoint = header.pop("notes"), header["checkpoint"]
    fingerprint = checkpoint["corpus"] if checkpoint else notes.get("corpus")
    header["trained"] = {"fingerprint": fingerprint, "features": notes.get("features")}
    if header["text"] and header["text"]["clean"]:
        header["text"]["junk"] = ["as_before", "mentions"]
    header["design"] = None
    if "design" in notes:
        header["design"] = notes["design"] | {"means": notes["mean_terms"], "cell_rules": 1}
    header |= {"names": notes.get("names", ()), "encoder": None, "merge": None, "n_starts": 1}
    if header["model"] in ("LDA", "PLSA", "SAM", "MovMF", "EmbeddingTopics") and "class" not in header:
        header["settings"] = {"n_starts": 1} | header["settings"]
    if checkpoint:
        checkpoint["began_in"] = header["format_version"]


def _from_version_6(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Folding in was fifty plain steps."""
    if header["model"] in ("LDA", "PLSA"):
        header["settings"] = {"fold_in_steps": FOLD_IN_STEPS_BEFORE_7} | header["settings"]


_STEPS = (
    _from_version_1,
    _from_version_2,
    _from_version_3,
    _from_version_4,
    _from_version_5,
    _from_version_6,
)


def upgrade(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    for step in _STEPS[header["format_version"] - 1 :]:
        step(header, arrays)


def former_defaults(model: str, format_version: int) -> dict[str, Any]:
    """The default settings at the time of a version, where they differ from today's."""
    former: dict[str, Any] = {}
    if format_version < 7:
        former |= {"fold_in_steps": FOLD_IN_STEPS_BEFORE_7}
    if format_version < 6:
        former |= {"n_starts": 1} | ({"alpha": 0.1, "beta": 0.01, "max_iter": 200} if model == "LDA" else {})
    return former
