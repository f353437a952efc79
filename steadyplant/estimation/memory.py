"""What a predictor carries from one call to the next, and the text that the caller keeps it as."""

from dataclasses import dataclass

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError
from steadyplant.estimation import codec
from steadyplant.estimation.disturbance import Belief


@dataclass(frozen=True)
class Memory:
    """The latest rows stay open to results that come late, so the filters stand just before them."""

    state: Array
    """Of the model's free run, after the last row."""
    inputs: Array
    """(rows, nu) the last few, normalised."""
    open_rows: Array
    """(rows, 3, ny) each output's free run, drive and residual, normalised. NaN where not measured."""
    beliefs: list[Belief]
    """Before the first open row."""
    ages: Array
    """(ny,) rows from each output's last measurement to the first open row."""

    def _arrays(self) -> list[Array]:
        beliefs = [part for belief in self.beliefs for part in belief]
        return [self.inputs, self.open_rows, self.state, self.ages, *beliefs]

    def dumps(self, owner: bytes) -> str:
        return codec.dumps(self._arrays(), owner)

    def loads(self, text: str, owner: bytes) -> "Memory":
        """A memory with the same widths as this one."""
        arrays = codec.loads(text, owner) or []
        if _widths(arrays) != _widths(self._arrays()) or len(arrays[0]) > len(arrays[1]):
            raise InputError(
                "This state is damaged, or is not of this model's predictions. Pass back the `state` of "
                "the last reply unchanged, or leave it out and send a longer history."
            )
        inputs, open_rows, state, ages, *beliefs = arrays
        return Memory(state, inputs, open_rows, list(map(Belief, beliefs[::2], beliefs[1::2])), ages)


def _widths(arrays: list[Array]) -> list[tuple[int, ...]]:
    """The first two have any number of rows."""
    return [array.shape[index < 2 :] for index, array in enumerate(arrays)]
