"""What a user asks for. Only the inputs and outputs must be given; the data decide the rest."""

from typing import Annotated, Literal

from pydantic import Field

from steadyplant.analysis.split import Split
from steadyplant.base.schema import Range, Schema
from steadyplant.families.recipe import Optimiser, Stability
from steadyplant.families.registry import Concrete
from steadyplant.identification.knowledge import Knowledge
from steadyplant.logs import Selection
from steadyplant.models.constraints import Constraint
from steadyplant.models.definition import MAX_SIGNALS, Delay, Names

InitialState = Literal["carried", "zero", "random"]


class Auto(Schema):
    """A process model, unless the log shows more than that explains and another family then does better."""

    family: Literal["auto"] = "auto"


class Settings(Schema):
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same model.")
    max_seconds: float | None = Field(
        None, ge=0.1, le=86_400, description="Fits the schedule into this time."
    )
    steps: int | None = Field(
        None, ge=1, le=10_000_000, description="Of the optimiser, for the model chosen."
    )
    optimiser: Optimiser | None = Field(None, description="By default the family's best.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="By default the family's own.")
    batch: int | None = Field(None, ge=1, le=1024, description="Windows in each step.")
    window: int | None = Field(
        None, ge=2, le=20_000, description="Rows in each window, its washout included."
    )
    washout: int | None = Field(
        None, ge=0, le=19_999, description="First rows of a window that are not scored."
    )
    initial_state: InitialState = Field(
        "carried", description="Of each window: from earlier ones, or afresh."
    )
    refit: bool = Field(
        True, description="Whether the model chosen is then also trained on the validation rows."
    )


class ModelSpec(Selection, Knowledge):
    inputs: Names = Field(description="The columns that drive the plant, measured disturbances included.")
    outputs: Names = Field(description="The columns to model.")
    architecture: Annotated[Auto | Concrete, Field(discriminator="family")] = Field(
        Auto(), description='The family and any sizes, such as {"family": "gru"}.'
    )
    stability: Stability | None = Field(
        None,
        description="By default delta_iss, of a level's rate. If it is named, no level is looked for.",
    )
    condition: str | None = Field(None, description="A condition to train against by name, such as A.6.")
    input_range: dict[str, Range] = Field(
        {}, description="To certify. By default the logged range and a tenth of its width on each side."
    )
    feedthrough: bool | None = Field(
        None, description="Whether an input may act on the outputs of its own row."
    )
    delay: dict[str, Delay] = Field(
        {}, description="Dead times in samples. Training finds those that are not given."
    )
    integrating: list[str] | None = Field(
        None,
        max_length=MAX_SIGNALS,
        description="Outputs that are levels. By default the data decide; [] for none.",
    )
    plant_changed: bool = Field(
        False,
        description="In training further: forget what the parent's log taught, as the plant has changed.",
    )
    constraints: list[Constraint] = Field(
        [], max_length=64, description="On the outputs, kept by construction."
    )
    split: Split = Field(Split(), description="Which rows are held out.")
    training: Settings = Field(
        Settings(), description="The seed, a time limit, and the optimiser's settings."
    )
