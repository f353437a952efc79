"""A controller of the service, as a control loop uses it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from steadyplant.client.replies import Move, Reply, Stored, Trial
from steadyplant.client.session import Session, route


@dataclass
class Controller:
    """Carries `state` from step to step, since the service keeps none. Set it to None to start afresh."""

    session: Session
    id: str
    details: dict[str, Any]
    """All that the service says of it."""
    state: str | None = None

    @property
    def design(self) -> Reply:
        return Reply(**self.details)

    def trial(self, plant: Stored | None = None, **scenario: Any) -> Trial:
        """Run the closed loop with a stored model as the plant, by default the controller's own."""
        ids = {} if plant is None else {"plant_model_id": plant.id}
        return Trial(**self.session.run(route("controllers", self.id, "trials"), **ids, **scenario))

    def step(
        self,
        measurement: Mapping[str, float | None],
        applied: Mapping[str, float],
        reference: Mapping[str, Any],
        **fields: Any,
    ) -> Move:
        """The next input. `applied` acted since the last measurement. A failed call may be repeated."""
        signals = {"measurement": dict(measurement), "applied": dict(applied), "reference": dict(reference)}
        move = Move(
            **self.session.post(route("controllers", self.id, "step"), **signals, **fields, state=self.state)
        )
        self.state = move.state
        return move
