"""What a model keeps beside its weights, for its readers. The ``taxonomy`` package makes all of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torchtopics.fitted.reference import Reference
from torchtopics.fitted.seeding import Seeding
from torchtopics.fitted.tree import Tree


class Extension(NamedTuple):
    """What ``extend`` found. Printed, it is a sentence."""

    n_documents: int
    topics: Sequence[int]
    names: Sequence[str]
    sizes: Sequence[int]  # the new documents whose largest topic each one is

    def __str__(self) -> str:
        opening = f"The {self.n_documents:,} new documents have"
        if not self.topics:
            return f"{opening} no subject that the model lacked, so its topics are as they were."
        listed = (
            f'topic {topic}, "{name}", with {size:,} documents'
            for topic, name, size in zip(self.topics, self.names, self.sizes, strict=True)
        )
        return f"{opening} {len(self.topics)} new subject{'s' * (len(self.topics) > 1)}: {'; '.join(listed)}."


class Moved(NamedTuple):
    """A topic that further training changed, and the name that it lost. Printed, it is a sentence."""

    topic: int
    name: str
    similarity: float  # the cosine with what it was

    def __str__(self) -> str:
        return f'Topic {self.topic} has changed, and is no longer called "{self.name}".'


class Meaning(NamedTuple):
    """A named topic before any further training: its direction, or else its top words' weights."""

    columns: Sequence[int]
    values: Sequence[float]

    def cosine(self, other: "Meaning") -> float:
        own = dict(zip(self.columns, self.values, strict=True))
        return sum(own.get(column, 0) * value for column, value in zip(*other, strict=True))


Meanings = Mapping[str, Meaning]  # by a topic's number and name, so that naming it anew begins anew


@dataclass(frozen=True)
class Annotations:
    names: Sequence[str] = ()  # the user's, with "" for a topic that has none; or empty
    phrases: Sequence[Sequence[str]] = ()  # the collocations of the topics' top words
    repeated: Sequence[str] = ()  # those of the top words that come mostly from repeated sentences
    tree: Tree | None = None  # from a file, or with the user's themes
    seeding: Sequence[Seeding] = ()  # for each seeded topic, by its number before any merge
    reference: Reference | None = None  # for `reject` and `extend`
    extension: Extension | None = None  # what the last `extend` found
    meanings: Meanings = field(default_factory=dict)  # of the names, once there has been further training
    moved: Sequence[Moved] = ()  # by that training

    @property
    def named_tree(self) -> Tree | None:
        """It outlasts further training, as the topics' names do."""
        return self.tree if self.tree and any(self.tree.names) else None
