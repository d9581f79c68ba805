"""The errors of the service. A job or a prediction may also raise any error of `romcert`."""

from romcert.errors import RomcertError
from romcert.wire.api import Conflict as Conflict
from romcert.wire.api import Forbidden as Forbidden
from romcert.wire.api import JobCancelled as JobCancelled
from romcert.wire.api import NotFound as NotFound
from romcert.wire.api import QueueFull as QueueFull
from romcert.wire.api import StorageFull as StorageFull
from romcert.wire.api import Unauthorized as Unauthorized


class CoordinatorUnreachable(RomcertError):
    """The request got no answer from the coordinator."""


class StillRunning(RomcertError, TimeoutError):
    """The time to wait is up. The job goes on."""
