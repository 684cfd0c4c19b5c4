"""Describes a store to open: its limits, its special datasets and the opening program's own tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tickwell_spaces.record import Record
from tickwell_spaces.values import Fields


@dataclass(frozen=True)
class Bounds:
    filter_terms_max: int
    path_segments_max: int
    pattern_chars_max: int
    query_seconds_max: float
    query_result_bytes_max: int
    subscription_backlog_max: int
    subscriptions_max: int
    devices_max: int
    sync_frame_bytes_max: int
    invite_seconds: float
    reachable_seconds: float
    relay_kept_seconds: float


@dataclass(frozen=True)
class Shape:
    """Says how the records of one dataset name are shown, and what is indexed."""

    view: Callable[[Record], Fields] = Record.visible
    """Gives the fields that queries see and filter on. It must be pure, so that every device shows the same."""
    group_by: str | None = None
    """The path of a text field that is indexed together with `order_by`."""
    order_by: str | None = None
    """The path of a scalar that every record has. It is indexed, and is the order of a query with no sort."""


PLAIN = Shape()


@dataclass(frozen=True)
class Layout:
    bounds: Bounds
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    views_version: int = 1
    """Raise this when a shape changes: the store then renders that shape's records again as it opens."""
    migrations: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """For each part with tables of its own, the statements that lead to each of its versions. Only ever appended to."""
    urgent: frozenset[str] = frozenset()
    """The names of the datasets that sync ahead of a backlog, as the account's own records and the catalog do."""
    urgent_while_new: frozenset[str] = frozenset()
    """The names of the datasets whose latest records are urgent too. Their shapes are ordered by a time."""

    def shape(self, dataset_name: str) -> Shape:
        return self.shapes.get(dataset_name, PLAIN)
