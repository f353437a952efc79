"""What can go wrong in the service, beside the errors of the library."""

from steadyplant.errors import SteadyplantError


class NotFoundError(SteadyplantError):
    """Nothing has that id."""


class ConflictError(SteadyplantError):
    """The thing exists, but is in use, not ready, or already over."""


class QueueFullError(SteadyplantError):
    """No more jobs are accepted until some have run."""


class SetupError(SteadyplantError):
    """The settings, the store or the broker do not let the service run."""
