"""The loop: read, advise, write if nothing speaks against it, and record."""

import asyncio
import math
import time as clock
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from os import PathLike
from typing import Self

from steadyplant.errors import InputError, SteadyplantError
from steadyplant.opcua.config import Config, read_config
from steadyplant.opcua.connection import Connection, LinkError, Use, Value
from steadyplant.opcua.interlocks import Heartbeat, ReadBack
from steadyplant.opcua.log import RunLog, Sample, Values
from steadyplant.opcua.modes import Advice, mode_of

_REPLAYED = 300
"""Rows of the log from which a restarted runner rebuilds its state."""
_LONGEST_GAP = 30
"""Samples without a row over which the inputs are taken to have been held. After more, it starts afresh."""
_AGE_SAMPLES = 3


@dataclass(frozen=True)
class Report:
    """Of one sample."""

    time: float
    """Seconds since 1970."""
    values: Values
    """By column of the log."""
    written: bool
    """Whether the moves went to the plant."""
    doubts: list[str]
    """Why nothing was written, not even the heartbeat."""
    notes: list[str]


class Runner:
    """Use it in `async with`. `run` keeps the time; a simulation may call `step` on a clock of its own."""

    def __init__(self, config: Config) -> None:
        self.config, self.mode = config, mode_of(config)
        self.sample_time = self.mode.sample_time
        self._nodes, self._max_ages = self._signals()
        self._estimates = {
            name: node for name in self.mode.estimated if (node := config.outputs[name].estimate)
        }
        self._moves = {name: signal.write for name, signal in config.written.items() if signal.write}
        self._enable = config.server.enable if self._moves else None
        self._beat = config.server.heartbeat if self._moves or self._estimates else None
        uses: dict[str, Use] = dict.fromkeys(self._nodes.values(), "signal")
        uses |= dict.fromkeys([*self._moves.values(), *self._estimates.values()], "written")
        if self._enable:
            uses[self._enable], self._max_ages[self._enable] = "enable", None
        if self._beat:
            uses[self._beat], self._max_ages[self._beat] = "heartbeat", None
        self._connection = Connection(config.server, uses)
        self._heartbeat, self._read_back = Heartbeat(), ReadBack(config.written)

        measured = [name for name in self._nodes if name not in config.inputs]
        self._log = RunLog(
            config.log, list(config.inputs), [*measured, *self._results(Advice(), False)], self.sample_time
        )
        self._last: float | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for sample in stack.enter_context(self._log.opened(_REPLAYED)):
                self._take(sample, self.mode.follow)
            if self.mode.finished:
                raise InputError(
                    f"{self.config.log} holds the whole test. To play it again, name a new `log`."
                )
            stack.push_async_callback(self._connection.close)
            await self._connection.open()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def run(self, on_sample: Callable[[Report], object], samples: int | None = None) -> None:
        """Step at whole multiples of the sample time. One that has passed is left out, never made up for."""
        period, done = self.sample_time, 0
        epoch = clock.time() - clock.monotonic()  # Setting the computer's clock then changes no interval.
        while not self.mode.finished and done != samples:
            instant = (math.floor((epoch + clock.monotonic()) / period) + 1) * period
            # A sleep may end early by the resolution of the clock.
            while (left := instant - epoch - clock.monotonic()) > 0:
                await asyncio.sleep(left)
            on_sample(await self.step(instant, deadline=instant - epoch + period / 2))
            done += 1

    async def step(self, time: float, deadline: float = math.inf) -> Report:
        """One sample. A move that is not ready by `deadline`, on the monotonic clock, is not written."""
        try:
            read, doubts = await self._connection.read(self._max_ages, time), []
        except LinkError as error:
            read, doubts = dict.fromkeys(self._max_ages, Value(None)), [str(error)]
        values = {name: read[node].number for name, node in self._nodes.items()}
        faults = [f"{name} {read[node].fault}." for name, node in self._nodes.items() if read[node].fault]
        advice = await asyncio.to_thread(self._take, Sample(time, values), self.mode.advise)

        enable = read[self._enable].number if self._enable else None
        enabled = None if enable is None else enable == 1
        found = advice.doubts + self._read_back.doubts(values, enabled)
        found += ["The enable cannot be read."] if self._enable and enabled is None else []
        found += self._heartbeat.doubts(read[self._beat].number) if self._beat else []
        notes = [] if doubts else faults + advice.notes + self.mode.caveats
        doubts, written = doubts or found, False
        if not doubts:
            try:
                written = bool(enabled) and await self._write_moves(advice, values, time, deadline)
                await self._connection.write(
                    {node: advice.estimates[name] for name, node in self._estimates.items()}
                )
                await self._connection.write({self._beat: self._heartbeat.next()} if self._beat else {})
            except LinkError as error:
                doubts = [str(error)]
        if written or not (self._moves or doubts):
            self.mode.acted()
        elif not doubts:
            notes.append("The enable is off, so the moves are only advice.")

        report = Report(time, values | self._results(advice, written), written, doubts, notes)
        self._record(report)
        await self._connection.open()
        return report

    def _signals(self) -> tuple[dict[str, str], dict[str, float | None]]:
        """The node of each column that is read, and the age at which each node's value is stale."""
        nodes = {name: signal.node for name, signal in self.config.inputs.items()}
        ages = {signal.node: signal.max_age for signal in self.config.inputs.values()}
        for name, output in self.config.outputs.items():
            if output.node:
                nodes[name], ages[output.node] = (
                    output.node,
                    output.max_age or _AGE_SAMPLES * self.sample_time,
                )
            if isinstance(output.reference, str) and self.config.mode == "control":
                nodes[self.mode.column(f"{name}_reference")] = output.reference
                ages.setdefault(output.reference, None)
        return nodes, ages

    def _results(self, advice: Advice, written: bool) -> Values:
        mode = self.mode
        results: Values = {f"{name}_advice": advice.moves.get(name) for name in mode.moved}
        results |= {f"{name}_estimate": advice.estimates.get(name) for name in mode.estimated}
        results |= {"written": int(written)} if mode.moved else {}
        return {mode.column(name): value for name, value in results.items()} | mode.status

    def _bridge(self, time: float) -> None:
        """Bring the mode up to the sample before this one."""
        missed = 0 if self._last is None else round((time - self._last) / self.sample_time) - 1
        self._last = time
        if 0 <= missed <= _LONGEST_GAP:
            for _ in range(missed):
                self.mode.follow({})
        else:
            self.mode.forget()

    def _take(self, sample: Sample, use: Callable[[Values], Advice | None]) -> Advice:
        """Values that the model cannot take are a doubt, after which the mode starts afresh."""
        try:
            self._bridge(sample.time)
            return use(sample.values) or Advice()
        except InputError as error:
            self.mode.forget()
            return Advice(doubts=[str(error)])

    async def _write_moves(self, advice: Advice, values: Values, time: float, deadline: float) -> bool:
        assert self._enable is not None
        moves = self._read_back.limited(advice.moves, values)
        if not moves or not all(map(math.isfinite, moves.values())):
            raise LinkError("The moves are not numbers.")
        # The enable may have been withdrawn while the moves were worked out.
        if (await self._connection.read({self._enable: None}, time))[self._enable].number != 1:
            return False
        if clock.monotonic() > deadline:
            raise LinkError("The moves were not ready within half a sample.")
        await self._connection.write({self._moves[name]: move for name, move in moves.items()})
        self._read_back.wrote(moves)
        return True

    def _record(self, report: Report) -> None:
        try:
            self._log.add(Sample(report.time, report.values), " ".join(report.doubts + report.notes))
        except OSError as error:
            raise SteadyplantError(
                f"Cannot write {self.config.log} ({error.strerror}). The run stops, as it has no record."
            ) from None


def run(
    file: str | PathLike[str],
    samples: int | None = None,
    on_sample: Callable[[Report], object] = lambda _: None,
) -> None:
    """Do what a `plant.toml` says: until Ctrl-C, the end of its plan, or for that many samples."""

    async def connected(runner: Runner) -> None:
        async with runner:
            await runner.run(on_sample, samples)

    with suppress(KeyboardInterrupt):
        asyncio.run(connected(Runner(read_config(file))))
