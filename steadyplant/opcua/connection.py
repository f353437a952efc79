"""One session with an OPC UA server: reads that tell sound values from the rest, and checked writes."""

import asyncio
import math
import socket
import struct
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Literal, NamedTuple

from asyncua import Client, ua

from steadyplant.control.spec import LARGEST
from steadyplant.errors import InputError, SteadyplantError
from steadyplant.opcua.config import Server
from steadyplant.opcua.security import secure

TIMEOUT_SECONDS = 4.0

Use = Literal["signal", "enable", "heartbeat", "written"]

_REAL = {ua.VariantType.Float, ua.VariantType.Double}
_WHOLE = {ua.VariantType[f"{sign}Int{bits}"] for sign in ("", "U") for bits in (16, 32, 64)}
_SMALL = {ua.VariantType.Boolean, ua.VariantType.Byte, ua.VariantType.SByte}
_TYPES: dict[Use, tuple[set[ua.VariantType], str]] = {
    "signal": (_REAL | _WHOLE | _SMALL | {ua.VariantType.Variant}, "a number"),
    "enable": ({ua.VariantType.Boolean}, "a Boolean"),
    "heartbeat": (_REAL | _WHOLE, "a number of 16 bits or more"),
    "written": (_REAL, "a Float or a Double"),
}
_SERVER_TIME = ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime).to_string()
_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
_FAILURES = (OSError, ua.UaError)
"""A timeout is an OSError too."""


class LinkError(SteadyplantError):
    """The server did not answer, or did not take a write."""


class Value(NamedTuple):
    """Either a number, or why there is none."""

    number: float | None
    fault: str | None = None


class Connection:
    def __init__(self, server: Server, uses: Mapping[str, Use]) -> None:
        self.server, self._uses = server, uses
        self._client: Client | None = None
        self._fault = "it has not been tried"
        self._types: dict[str, ua.VariantType] = {}
        self._stamps: dict[str, tuple[datetime, float]] = {}
        """Of each node its latest stamp, and the sample's time when that was first seen."""

    async def open(self) -> None:
        """Connect if need be. A refusal raises InputError at first, and is an outage once it has worked."""
        if self._client is not None:
            return
        client = Client(self.server.url, timeout=TIMEOUT_SECONDS, watchdog_intervall=TIMEOUT_SECONDS)
        client.name = client.description = "steadyplant"
        client.session_timeout = 30_000  # A PLC has few sessions, and a killed runner keeps one this long.
        await secure(client, self.server)
        try:
            await client.connect()
            self._client = client
            self._types = {node: await _checked_type(client, node, use) for node, use in self._uses.items()}
        except (InputError, *_FAILURES) as error:
            await self.close()
            self._fault = _reason(error)
            if self._types:
                return
            if isinstance(error, InputError):
                raise
            if isinstance(error, ua.UaError):
                raise InputError(
                    f"{self.server.url} refused the connection ({self._fault}). {self._advice}"
                ) from None

    async def close(self, lost: bool = False) -> None:
        client, self._client = self._client, None
        if client is None:
            return
        transport = client.uaclient.protocol and client.uaclient.protocol.transport
        if transport and lost:
            # A reset drops what the system still has to send, so no move arrives after the network is back.
            with suppress(OSError):
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            transport.abort()
        with suppress(*_FAILURES):
            await asyncio.wait_for(client.disconnect(), 1)
        if transport:
            transport.abort()  # asyncua leaves the socket open once it has given the server up.

    async def read(self, max_ages: Mapping[str, float | None], time: float) -> dict[str, Value]:
        """The nodes' values in one request, from the device and not from a cache. Ages are in seconds."""
        nodes = [_SERVER_TIME, *max_ages]
        asked = [ua.ReadValueId(ua.NodeId.from_string(node), ua.AttributeIds.Value) for node in nodes]
        request = ua.ReadParameters(
            MaxAge=0, TimestampsToReturn=ua.TimestampsToReturn.Both, NodesToRead=asked
        )
        async with self._session() as client:
            clock, *values = await client.uaclient.read(request)
        return {
            node: self._judged(node, value, max_age, clock.Value.Value, time)
            for (node, max_age), value in zip(max_ages.items(), values, strict=True)
        }

    async def write(self, values: Mapping[str, float]) -> None:
        """Bare values of each node's own type: many servers refuse a status or a stamp."""
        if not values:
            return
        nodes = [ua.NodeId.from_string(node) for node in values]
        typed = [
            ua.Variant(float(value) if self._types[node] in _REAL else int(value), self._types[node])
            for node, value in values.items()
        ]
        async with self._session() as client:
            bare = [ua.DataValue(variant, StatusCode=None) for variant in typed]
            results = await client.uaclient.write_attributes(nodes, bare, ua.AttributeIds.Value)
        if refused := [
            f"{node} ({code.name})" for node, code in zip(values, results, strict=True) if not code.is_good()
        ]:
            raise LinkError(f"The server refused the write to {', '.join(refused)}.")

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Client]:
        if self._client is not None:
            try:
                yield self._client
                return
            except _FAILURES as error:
                self._fault = _reason(error)
                await self.close(lost=True)
        advice = "" if self._types else f" {self._advice}"
        raise LinkError(f"There is no connection to {self.server.url} ({self._fault}).{advice}")

    @property
    def _advice(self) -> str:
        if self.server.trust is None:
            return "Check the address and the user, and whether the server asks for `trust`."
        return (
            f"Check the address, the user and `policy`, that {self.server.trust} is the server's "
            f"certificate, and that the server trusts {self.server.certificate}."
        )

    def _judged(
        self, node: str, value: ua.DataValue, max_age: float | None, now: datetime | None, time: float
    ) -> Value:
        number = value.Value.Value
        if value.StatusCode and not value.StatusCode.is_good():  # Uncertain is not good either.
            return Value(None, f"has the quality {value.StatusCode.name}")
        if not (isinstance(number, int | float) and math.isfinite(number) and abs(number) <= LARGEST):
            return Value(None, "is not a number")
        stamp = value.SourceTimestamp or value.ServerTimestamp
        if max_age is not None and stamp is not None:
            if self._stamps.get(node, (None,))[0] != stamp:
                self._stamps[node] = stamp, time
            # A device whose clock is ahead of the server's looks fresh, but its stamp stands still.
            age = max(time - self._stamps[node][1], (now - stamp).total_seconds() if now else 0)
            if age > max_age:
                return Value(None, f"has a stamp older than {max_age:g} s")
        return Value(float(number))


async def _checked_type(client: Client, node: str, use: Use) -> ua.VariantType:
    variable = client.get_node(node)
    try:
        kind = await variable.read_data_type_as_variant_type()
        access = await variable.get_user_access_level()
    except ua.UaStatusCodeError as error:
        raise InputError(
            f"The server has no variable {node} ({_reason(error)}). Check the node's id."
        ) from None
    kinds, wanted = _TYPES[use]
    if kind not in kinds:
        raise InputError(f"The node {node} is a {kind.name}, and it must be {wanted}.")
    if use in ("heartbeat", "written") and ua.AccessLevel.CurrentWrite not in access:
        raise InputError(f"The server does not let this user write to {node}.")
    return kind


def _reason(error: Exception) -> str:
    if isinstance(error, ua.UaStatusCodeError):
        return ua.StatusCode(error.code).name
    return str(error).rstrip(".") or type(error).__name__
