"""How far the plant may be from its model: what a verification finds, and a controller can allow for."""

from steadyplant.base.schema import Range, Schema


class MismatchBound(Schema):
    """Plant minus model leaves `bounds` within `horizon` with probability epsilon, at confidence 1 - beta."""

    bounds: dict[str, Range]
    epsilon: float
    beta: float
    horizon: int
