"""What can go wrong. Every message names the cause and the mend, and is fit to show a user."""


class SteadyplantError(Exception):
    """The base of every error that the library raises on purpose."""


class InputError(SteadyplantError, ValueError):
    """A log, spec, file or request that cannot be used as it is."""


class LimitError(InputError):
    """Input that is larger than a stated limit."""


class TrainingError(SteadyplantError):
    """Training ended without a usable model."""
