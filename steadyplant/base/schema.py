"""The base of every spec and result, which the library, the API and the store all share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable, with unknown fields and non-finite numbers refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"a range is [low, high], but {ends[0]:g} is above {ends[1]:g}")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
