"""The reasons not to write to a plant that do not depend on the mode."""

from collections.abc import Mapping
from random import randrange

from steadyplant.opcua.config import Input
from steadyplant.opcua.log import Values

_BEATS = 32767
"""The heartbeat counts from 1 to this, which any 16-bit node holds."""
_TOLERANCE = 0.05
"""By default, as a share of the span between an input's limits."""
_SAMPLES_TO_FOLLOW = 3


class Heartbeat:
    """A count for the plant's watchdog. Read back, it also shows whether another runner is at work."""

    def __init__(self) -> None:
        self._count = randrange(_BEATS)
        self._expected: float | None = None

    def doubts(self, seen: float | None) -> list[str]:
        """A watchdog may set the node to 0. Whoever else changes it is writing to this plant."""
        expected, self._expected = self._expected, seen
        if seen is None:
            return ["The heartbeat cannot be read."]
        if expected is None:
            return ["Listening for another runner."]
        return [] if seen in (expected, 0) else ["Something else writes the heartbeat."]

    def next(self) -> int:
        self._expected = self._count = self._count % _BEATS + 1
        return self._count


class ReadBack:
    """Compares what is applied with each input's limits, and with what was written."""

    def __init__(self, inputs: Mapping[str, Input]) -> None:
        self._inputs = inputs
        self._written: Mapping[str, float] = {}
        self._apart = dict.fromkeys(inputs, 0)

    def doubts(self, values: Values, enabled: bool | None) -> list[str]:
        """An input that does not follow stays in doubt until the plant's side has withdrawn the enable."""
        written, self._written, doubts = self._written, {}, []
        for name, signal in self._inputs.items():
            low, high = signal.limits or (0, 0)
            applied, tolerance = values.get(name), signal.tolerance or _TOLERANCE * (high - low)
            if enabled is False:
                self._apart[name] = 0
            elif applied is not None and name in written:
                self._apart[name] = self._apart[name] + 1 if abs(applied - written[name]) > tolerance else 0

            if applied is None:
                doubts.append(f"{name} cannot be read back.")
            elif not low - tolerance <= applied <= high + tolerance:
                doubts.append(f"{name} is outside its limits, so a move into them would be a jump.")
            elif self._apart[name] >= _SAMPLES_TO_FOLLOW:
                doubts.append(
                    f"{name} does not follow what is written. Withdraw the enable, and give it again."
                )
        return doubts

    def limited(self, moves: Mapping[str, float], values: Values) -> dict[str, float]:
        """The written inputs' moves, within their rates from what is applied and above all their limits."""
        limited = {}
        for name in self._inputs.keys() & moves.keys():
            signal, applied, move = self._inputs[name], values[name], moves[name]
            assert signal.limits is not None and applied is not None
            if signal.rate:
                move = min(max(move, applied - signal.rate), applied + signal.rate)
            limited[name] = min(max(move, signal.limits[0]), signal.limits[1])
        return limited

    def wrote(self, moves: Mapping[str, float]) -> None:
        self._written = moves
