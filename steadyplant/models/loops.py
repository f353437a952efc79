"""PID loops around a model, and what a certificate states of them."""

from typing import Literal

from pydantic import Field

from steadyplant.base.schema import Schema

MOST_LOOPS = 16
MOST_STORED = 8
"""Certificates in one model."""


class Pair(Schema):
    output: str = Field(description="The measurement that the loop holds at its set point.")
    input: str = Field(description="The input that it moves.")


class Loop(Pair):
    """A PID controller in ideal form. With T the sample time and e the set point less the output,

        u = gain (e + (T / integral_time) sum(e) + derivative_time d),
        d[k] = a d[k-1] + (1 - a) (e[k] - e[k-1]) / T,      a = derivative_time / (derivative_time + 10 T)

    The input of a row reacts to the output of that row, or of the row before if the model has feedthrough.
    """

    gain: float = Field(
        gt=-1e30,
        lt=1e30,
        description="Input units per output unit, with the sign of the plant's gain.",
    )
    integral_time: float = Field(gt=1e-30, lt=1e30, description="Seconds.")
    derivative_time: float = Field(0.0, ge=0, lt=1e30, description="Seconds. 0 is PI control.")


class PidCertificate(Schema):
    loops: list[Loop] = Field(min_length=1, max_length=MOST_LOOPS)
    certified: bool
    gain_margin: float | None = None
    """Each loop's gain may be raised by any factor up to this, whatever is done to the others'."""
    statement: str | None = None
    reason: str | None = None
    fitness: Literal["fit", "doubtful", "unfit"] | None = None
    """The model's verdict. Null inside a model, whose report has it."""
    model_sha256: str | None = None
    witness: dict[str, list[float]] = {}
