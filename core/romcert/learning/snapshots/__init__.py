"""Models from stored runs alone, with no solver to query."""

from romcert.learning.snapshots.completion import completed
from romcert.learning.snapshots.route import SnapshotRoute

__all__ = ["SnapshotRoute", "completed"]
