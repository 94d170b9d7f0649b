"""AnnData's objects and files, where cells are the documents and genes are the words."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

# X has often been normalised. These are the usual places of the counts, each with the table of its genes.
_PLACES = {"layers/counts": "var", "X": "var", "raw/X": "raw/var"}
_LOOKED_AT = 100  # cells


class Cells(NamedTuple):
    counts: Any
    genes: list[str]
    annotations: "DataFrame"


def _is_whole(matrix: Any) -> bool:
    first = matrix[:, :_LOOKED_AT] if getattr(matrix, "format", None) == "csc" else matrix[:_LOOKED_AT]
    values = first.data if sp.issparse(first) else np.asarray(first)
    return bool((values == np.rint(values)).all())


def cells_from(element: Callable[[str], Any]) -> Cells:
    """``element`` gives what stands at a path such as "raw/X", or None."""
    from anndata.utils import make_index_unique

    matrices = {place: matrix for place in _PLACES if (matrix := element(place)) is not None}
    if not matrices:
        raise InputError("This AnnData has no matrix in X, in raw.X or in the layer 'counts'.")
    place = next((place for place, matrix in matrices.items() if _is_whole(matrix)), None)
    if place is None:
        place = next(iter(matrices))
        logger.warning(f"The values in {place} are not whole. LDA and PLSA should be given the raw counts.")
    else:
        logger.info(f"The counts are those in {place}.")
    genes = make_index_unique(element(_PLACES[place]).index.astype(str))
    return Cells(matrices[place], list(genes), element("obs"))


def cells_of(data: Any) -> Cells:
    def element(path: str) -> Any:
        found = data
        for step in path.split("/"):
            found = found.get(step) if hasattr(found, "get") else getattr(found, step, None)
        return found

    return cells_from(element)
