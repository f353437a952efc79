"""A simulated heater behind an OPC UA server on this machine, with the logic that a plant's side needs.

Steam heats a feed. The steam valve raises the outlet's temperature; the feed valve raises the flow, and so
lowers the temperature. Each path is a lag with a dead time. Fouling takes a share of the steam's effect away.
"""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
from asyncua import Server, ua

from steadyplant.errors import InputError

SAMPLE_TIME = 1.0
INPUTS = {"steam": 50.0, "feed": 40.0}
"""The valves at rest, in %."""
OUTPUTS = {"temperature": 80.0, "flow": 12.0}
"""At rest, in °C and m3/h."""
GAINS = np.array([[0.6, -0.35], [0.0, 0.25]])
WATCHDOG_SAMPLES = 5

_TIME_CONSTANTS = np.array([[12.0, 8.0], [1.0, 3.0]])
_DEAD_TIMES = np.array([[3, 1], [0, 0]])
_NOISE = np.array([0.05, 0.02])

_TOML = """\
{head}

[server]
url = "{url}"
enable = "ns=2;s=enable"
heartbeat = "ns=2;s=heartbeat"

[inputs.steam]
node = "ns=2;s=steam"
write = "ns=2;s=steam.remote"
limits = [25, 80]

[inputs.feed]
node = "ns=2;s=feed"
write = "ns=2;s=feed.remote"
limits = [25, 55]

[outputs.temperature]
node = "ns=2;s=temperature"
reference = "ns=2;s=temperature.set_point"

[outputs.flow]
node = "ns=2;s=flow"
reference = "ns=2;s=flow.set_point"
"""


class SimulatedPlant:
    """Use it in `async with`. Port 0 takes any that is free."""

    policies = [ua.SecurityPolicyType.NoSecurity]

    def __init__(self, port: int = 4840, seed: int = 0) -> None:
        self.server, self.port = Server(), port
        self._nodes: dict[str, Any] = {}
        self._seed = seed

    @property
    def url(self) -> str:
        return f"opc.tcp://127.0.0.1:{self.port}"

    def toml(self, mode: str, **settings: str | float) -> str:
        """A `plant.toml` for this plant, with these settings at its top."""
        head = "\n".join(f"{name} = {value!r}" for name, value in {"mode": mode, **settings}.items())
        return _TOML.format(head=head.replace("'", '"'), url=self.url)

    async def __aenter__(self) -> Self:
        await self.server.init()
        self.server.set_server_name("steadyplant's simulated heater")
        self.server.set_security_policy(self.policies)
        space = await self.server.register_namespace("urn:steadyplant:simulator")
        heater = await self.server.nodes.objects.add_object(ua.NodeId("heater", space), "heater")
        for name, value in self._at_rest().items():
            self._nodes[name] = await heater.add_variable(ua.NodeId(name, space), name, value)
            await self._nodes[name].set_writable(name not in OUTPUTS)
        await self.reset()
        await self.listen()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.server.stop()

    async def listen(self) -> None:
        self.server.set_endpoint(self.url)
        try:
            await self.server.start()
        except OSError as error:
            raise InputError(f"Cannot listen: {error.strerror}. Choose another port.") from None
        self.port = self.server.bserver.port

    async def reset(self) -> None:
        """Clean, at rest, and in the operator's hands."""
        self.fouling = 0.0
        self._random = np.random.default_rng(self._seed)
        self._paths = np.zeros_like(GAINS)
        self._past = np.zeros((_DEAD_TIMES.max() + 1, len(INPUTS)))
        self._beat, self._silence = 0, WATCHDOG_SAMPLES
        for name, value in self._at_rest().items():
            await self.set(name, value)

    async def get(self, name: str) -> Any:
        return self.server.read_attribute_value(self._nodes[name].nodeid).Value.Value

    async def set(self, name: str, value: float, status: str = "Good", stamp: datetime | None = None) -> None:
        code = ua.StatusCode(getattr(ua.StatusCodes, status))
        stamped = ua.DataValue(ua.Variant(value), code, stamp or datetime.now(UTC))
        await self.server.write_attribute_value(self._nodes[name].nodeid, stamped)

    @property
    def runner_is_alive(self) -> bool:
        return self._silence < WATCHDOG_SAMPLES

    async def advance(self) -> None:
        """One sample: the watchdog, the valves, and then the process."""
        beat = await self.get("heartbeat")
        self._beat, self._silence = beat, 0 if beat != self._beat else self._silence + 1
        if not self.runner_is_alive:
            await self.set("enable", False)
        for name in INPUTS:
            # Without the enable, the remote value tracks the valve, so that giving it moves nothing.
            source, target = (
                (f"{name}.remote", name) if await self.get("enable") else (name, f"{name}.remote")
            )
            if (level := await self.get(source)) is not None:
                await self.set(target, level)

        valves = [await self.get(f"{name}.remote") - rest for name, rest in INPUTS.items()]
        self._past = np.vstack([valves, self._past[:-1]])
        delayed = self._past[_DEAD_TIMES, np.arange(len(INPUTS))]
        gains = GAINS * [[1 - self.fouling, 1], [1, 1]]
        self._paths += (1 - np.exp(-SAMPLE_TIME / _TIME_CONSTANTS)) * (gains * delayed - self._paths)
        changes = self._paths.sum(axis=1) + _NOISE * self._random.standard_normal(len(OUTPUTS))
        for (name, rest), change in zip(OUTPUTS.items(), changes.tolist(), strict=True):
            await self.set(name, round(rest + change, 4))

    async def run(self, enable: bool = False, period: float = SAMPLE_TIME) -> None:
        """In real time, for ever. With `enable`, an operator gives it whenever there is a heartbeat."""
        while True:
            # Runners sample at whole periods, and write within the first half of each.
            await asyncio.sleep(period - (time.time() - 0.75 * period) % period)
            await self.advance()
            if enable and self.runner_is_alive:
                await self.set("enable", True)
            await asyncio.sleep(period / 10)

    @staticmethod
    def _at_rest() -> dict[str, float]:
        remote = {f"{name}.remote": value for name, value in INPUTS.items()}
        for_outputs = {
            f"{name}.{kind}": value for name, value in OUTPUTS.items() for kind in ("set_point", "estimate")
        }
        return INPUTS | OUTPUTS | remote | for_outputs | {"enable": False, "heartbeat": 0}
