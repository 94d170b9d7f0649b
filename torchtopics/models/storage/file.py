"""What a model file or a checkpoint holds. docs/models.md describes the format."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from torchtopics.core.inference.consensus.recurrence import Census
from torchtopics.core.tables import SparseTable, Tables
from torchtopics.core.training.result import Result
from torchtopics.corpus.metadata.design import Design
from torchtopics.corpus.text.settings import NOT_STORED, TextSettings
from torchtopics.corpus.vocabulary import Source
from torchtopics.errors import InputError
from torchtopics.fitted.annotations import Annotations, Extension, Meaning, Moved
from torchtopics.fitted.fit import Fit, Merge
from torchtopics.fitted.reference import Reference
from torchtopics.fitted.seeding import Seeding
from torchtopics.fitted.trained import Trained
from torchtopics.fitted.tree import Tree
from torchtopics.io.model_file import FORMAT_VERSION, PathLike, read_model_file, write_model_file
from torchtopics.models.storage.migrations import upgrade


@dataclass(frozen=True)
class Unfinished:
    """What only a checkpoint says."""

    warm: bool
    began_in: int = FORMAT_VERSION  # the version whose defaults were in force when the fit began
    examples: str | None = None  # the digest of the named seeds, in their order


@dataclass(frozen=True)
class Stored:
    name: str  # these two are the registry's names for the class
    outside_name: str | None
    settings: dict[str, Any]
    fit: Fit
    unfinished: Unfinished | None = None


def _parts(table: SparseTable) -> dict[str, np.ndarray]:
    return {"shape": np.array(table.shape)} | {name: each.numpy() for name, each in table.tensors().items()}


def _sparse(shape: np.ndarray, **parts: np.ndarray) -> SparseTable:
    return SparseTable(
        tuple(shape.tolist()), **{name: torch.from_numpy(each) for name, each in parts.items()}
    )


def write(stored: Stored, path: PathLike) -> None:
    fit, result, notes = stored.fit, stored.fit.result, stored.fit.notes
    trained = fit.trained.shortened(keep_documents=fit.n_documents > 0)
    text = replace(fit.text, tokenizer=NOT_STORED) if fit.text and callable(fit.text.tokenizer) else fit.text
    by_document = {name: each for name, each in vars(trained).items() if isinstance(each, np.ndarray)}
    tables = result.fitted.on_host()
    header = {
        "model": stored.name,
        **({"class": stored.outside_name} if stored.outside_name else {}),
        "settings": stored.settings,
        "text": text and asdict(text),
        "seed": result.seed,
        "n_iter": result.n_iter,
        "n_starts": result.n_starts,
        "backend": result.backend,
        "names": notes.names,
        "phrases": notes.phrases,
        "repeated": notes.repeated,
        "tree": notes.tree and notes.tree._asdict(),
        "source": fit.source and {"width": fit.source.width},
        "design": fit.design and asdict(fit.design),
        "encoder": fit.encoder,
        "census": fit.census and fit.census._asdict(),
        "seeding": [each._asdict() for each in notes.seeding],
        "extension": notes.extension and notes.extension._asdict(),
        "meanings": notes.meanings,
        "moved": [each._asdict() for each in notes.moved],
        "trained": {
            name: each for name, each in vars(trained).items() if name not in (*by_document, "earlier_codes")
        },
        "merge": fit.merge and {"groups": fit.merge.groups, "settings": fit.merge.settings},
        "checkpoint": stored.unfinished and asdict(stored.unfinished) | {"converged": result.converged},
    }
    groups = {
        "fitted": {name: each for name, each in tables.items() if isinstance(each, np.ndarray)},
        **{f"sparse/{name}": _parts(each) for name, each in tables.items() if isinstance(each, SparseTable)},
        "unmerged": fit.merge.arrays if fit.merge else {},
        "trained": by_document,
        "reference": notes.reference.arrays() if notes.reference else {},
        "source": {"columns": fit.source.columns, "too_common": fit.source.too_common} if fit.source else {},
        "shared": result.shared_state,
        "local": result.local_state,
    }
    arrays = {f"{group}/{name}": array for group, each in groups.items() for name, array in each.items()}
    arrays["history_iter"] = result.history_iter
    if fit.vocabulary is not None:  # an array, because safetensors limits the header's size
        arrays["vocabulary"] = np.frombuffer(json.dumps(fit.vocabulary).encode(), np.uint8)
    write_model_file(path, header, arrays)


def damaged(path: PathLike, cause: Exception) -> InputError:
    return InputError(f"{path} is damaged, or is from a newer torchtopics ({cause!r}).")


def _parse(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Stored:
    def group(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    sparse = sorted({name.split("/")[0] for name in group("sparse/")})
    checkpoint, text = header["checkpoint"], header["text"]
    result = Result(
        fitted=Tables(group("fitted/") | {name: _sparse(**group(f"sparse/{name}/")) for name in sparse}),
        history_iter=arrays["history_iter"],
        n_iter=header["n_iter"],
        n_starts=header["n_starts"],
        seed=header["seed"],
        backend=header["backend"],
        converged=bool(checkpoint and checkpoint["converged"]),
        shared_state=group("shared/"),
        local_state=group("local/"),
    )
    notes = Annotations(
        names=header["names"],
        phrases=header.get("phrases", ()),
        repeated=header.get("repeated", ()),
        tree=Tree(**header["tree"]) if header.get("tree") else None,
        seeding=[Seeding(**each) for each in header.get("seeding", ())],
        reference=Reference.of(**group("reference/")) if "reference/scores" in arrays else None,
        extension=Extension(**header["extension"]) if header.get("extension") else None,
        meanings={key: Meaning(*each) for key, each in header.get("meanings", {}).items()},
        moved=[Moved(**each) for each in header.get("moved", ())],
    )
    fit = Fit(
        result,
        vocabulary=json.loads(arrays["vocabulary"].tobytes()) if "vocabulary" in arrays else None,
        text=text
        and TextSettings(
            **text | {name: tuple(each) for name, each in text.items() if isinstance(each, list)}
        ),
        trained=Trained(**header["trained"], **group("trained/")),
        design=header["design"] and Design(**header["design"]),
        encoder=header["encoder"],
        census=Census(**header["census"]) if header.get("census") else None,
        merge=header["merge"] and Merge(group("unmerged/"), **header["merge"]),
        source=Source(**header["source"], **group("source/")) if header.get("source") else None,
        notes=notes,
    )
    if any(fit.arrays.shape(name)[0] != fit.n_chains for name in fit.arrays):
        raise ValueError("its arrays have different numbers of chains")
    if fit.vocabulary is not None and len(fit.vocabulary) != fit.n_words:
        raise ValueError("its vocabulary does not match its topics")
    unfinished = checkpoint and Unfinished(
        checkpoint["warm"], checkpoint["began_in"], checkpoint.get("examples")
    )
    return Stored(header["model"], header.get("class"), header["settings"], fit, unfinished)


def read(path: PathLike) -> Stored:
    header, arrays = read_model_file(path)
    try:
        upgrade(header, arrays)
        return _parse(header, arrays)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise damaged(path, error) from error
