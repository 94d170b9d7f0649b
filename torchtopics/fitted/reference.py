"""What a fit keeps to compare later documents with its own. It holds no text, and no document's embedding."""

from typing import NamedTuple, Self

import numpy as np

from torchtopics.fitted.landmarks import Landmarks

_FEWEST_COMPARED, _COMPARED_SHARE = 100, 0.2  # of the scores, for the threshold of one length


class Reference(NamedTuple):
    """Some training documents' lengths, and how well the model would suit each if it were new."""

    lengths: np.ndarray
    scores: np.ndarray
    landmarks: Landmarks | None = None  # for a model that reads embeddings

    def thresholds(self, lengths: np.ndarray, share: float) -> np.ndarray:
        """The score that this share of the documents of about each length fall below."""
        order = np.argsort(self.lengths, kind="stable")
        known, scores = self.lengths[order], self.scores[order]
        width = min(max(_FEWEST_COMPARED, round(_COMPARED_SHARE * len(known))), len(known))
        lows, highs = (np.searchsorted(known, lengths, side) for side in ("left", "right"))
        firsts = np.minimum(((lows + highs - width) // 2).clip(0, len(known) - width), lows)
        windows, places = np.unique([firsts, np.maximum(firsts + width, highs)], axis=1, return_inverse=True)
        return np.array([np.quantile(scores[first:end], share) for first, end in windows.T])[places.ravel()]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"lengths": self.lengths, "scores": self.scores} | (
            self.landmarks._asdict() if self.landmarks else {}
        )

    @classmethod
    def of(cls, lengths: np.ndarray, scores: np.ndarray, **landmarks: np.ndarray) -> Self:
        """From ``arrays``."""
        return cls(lengths, scores, Landmarks(**landmarks) if landmarks else None)
