"""What `plant.toml` says: the mode, the server, and the node of each signal."""

import tomllib
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from asyncua import ua
from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from steadyplant.base import files
from steadyplant.base.hosts import is_loopback
from steadyplant.base.keywords import spec_of
from steadyplant.base.schema import Range, Schema
from steadyplant.control.spec import ControllerSpec, Number, Zone
from steadyplant.errors import InputError

PASSWORD_VARIABLE = "STEADYPLANT_OPCUA_PASSWORD"
_NO_PASSWORD = f"a password does not belong in the file. Put it in the environment as {PASSWORD_VARIABLE}"


def _node(text: str) -> str:
    try:
        return ua.NodeId.from_string(text).to_string()
    except ua.UaError:
        raise ValueError(f"{text!r} is no node id. Write it as in ns=2;s=Tank.Level or ns=3;i=1001") from None


Node = Annotated[str, AfterValidator(_node)]


class Server(Schema):
    url: str
    enable: Node | None = Field(None, description="A Boolean that the plant's side sets to allow writing.")
    heartbeat: Node | None = Field(None, description="A number that changes with every sound sample.")
    trust: Path | None = Field(None, description="The server's certificate. No other is accepted.")
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    certificate: Path = Path("steadyplant-client.der")
    private_key: Path = Path("steadyplant-client.pem")
    insecure: bool = Field(False, description="Go without signing and encryption to another host.")
    user: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_no_password(cls, given: object) -> object:
        if isinstance(given, dict) and ("password" in given or "@" in str(given.get("url"))):
            raise ValueError(f"{_NO_PASSWORD}, and give the name as `user`")
        return given

    @field_validator("url")
    @classmethod
    def _is_opc(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme != "opc.tcp" or not parts.hostname or not parts.port:
            raise ValueError("write it as opc.tcp://HOST:PORT")
        return url

    @model_validator(mode="after")
    def _is_secure(self) -> Self:
        if self.trust is None and not is_loopback(urlsplit(self.url).hostname or ""):
            if not self.insecure:
                raise ValueError(
                    "another host needs a signed and encrypted connection. "
                    'Get the server\'s certificate from whoever runs it, and name it: trust = "server.der"'
                )
            if self.user is not None:
                raise ValueError("with `insecure`, others could read the password. Name `trust` instead")
        return self


class Input(Schema):
    node: Node = Field(description="What is really applied, whoever set it.")
    write: Node | None = Field(None, description="Where moves go. Without it, they are only advice.")
    limits: Range | None = None
    rate: PositiveFloat | None = Field(None, description="The largest change from one sample to the next.")
    tolerance: PositiveFloat | None = Field(None, description="Between what was written and what is applied.")
    max_age: PositiveFloat | None = Field(None, description="Seconds. By default an input may stay as it is.")

    @model_validator(mode="after")
    def _is_limited(self) -> Self:
        if self.write and not (self.limits and self.limits[0] < self.limits[1]):
            raise ValueError("an input that is written needs limits = [low, high]")
        return self


class Output(Schema):
    node: Node | None = Field(
        None, description="Left out for what a soft sensor estimates and nothing measures."
    )
    reference: Number | Range | str | None = Field(
        None, description="A set point, a zone, or a set point's node."
    )
    limits: Range | None = None
    estimate: Node | None = Field(None, description="Where a soft sensor's estimate goes.")
    max_age: PositiveFloat | None = Field(None, description="Seconds. By default three samples.")

    @field_validator("reference")
    @classmethod
    def _names_a_node(cls, reference: float | Range | str | None) -> float | Range | str | None:
        return _node(reference) if isinstance(reference, str) else reference

    def aim(self, read: float | None) -> float | Zone | None:
        """The reference, given what its node held if it has one."""
        if isinstance(self.reference, tuple):
            return Zone(low=self.reference[0], high=self.reference[1])
        return read if isinstance(self.reference, str) else self.reference


class Config(Schema):
    mode: Literal["record", "test", "predict", "control"]
    log: Path
    sample_time: float | None = Field(None, ge=0.05, description="Seconds. A model or a plan has its own.")
    model: str | None = Field(None, description="A model file, or a stored model's URL.")
    plan: Path | None = Field(None, description="A table with a time column and the inputs to move.")
    server: Server
    inputs: dict[str, Input] = {}
    outputs: dict[str, Output] = Field(min_length=1)
    controller: ControllerSpec = ControllerSpec()

    @property
    def written(self) -> dict[str, Input]:
        """The inputs that may be written."""
        moves = self.mode in ("test", "control")
        return {name: signal for name, signal in self.inputs.items() if signal.write and moves}

    @model_validator(mode="after")
    def _has_what_the_mode_needs(self) -> Self:
        needed = {"record": "sample_time", "test": "plan"}.get(self.mode, "model")
        if getattr(self, needed) is None:
            raise ValueError(f'the mode "{self.mode}" needs `{needed}`')
        if self.plan and self.mode == "control":
            raise ValueError("a plan cannot be played under the controller. Remove `plan`")
        if self.written and not (self.server.enable and self.server.heartbeat):
            raise ValueError("writing to an input needs the nodes `enable` and `heartbeat` under [server]")
        if given := self.controller.model_fields_set & {"input_limits", "rate_limits", "output_limits"}:
            raise ValueError(f"controller.{min(given)} belongs with each signal, as its `limits` or `rate`")
        for name, output in self.outputs.items():
            if output.node is None and self.mode != "predict":
                raise ValueError(f"outputs.{name}.node is missing")
        if both := self.inputs.keys() & self.outputs.keys():
            raise ValueError(f"{min(both)!r} is both an input and an output")
        return self

    @model_validator(mode="after")
    def _writes_only_what_is_meant(self) -> Self:
        """A node that is written has no other use, but an input may be read back from its own."""
        outputs = self.outputs.values()
        targets = [self.server.heartbeat, *(output.estimate for output in outputs)]
        targets += [signal.write for signal in self.inputs.values()]
        read = [
            self.server.enable,
            *(output.node for output in outputs),
            *(output.reference for output in outputs),
        ]
        read += [signal.node for signal in self.inputs.values() if signal.node != signal.write]
        uses = Counter(targets + read)
        if shared := [node for node in targets if node and uses[node] > 1]:
            raise ValueError(f"the node {shared[0]} is written to, and has another use in this file too")
        return self


def read_config(path: str | PathLike[str]) -> Config:
    """Paths in the file count from its folder."""
    try:
        config = spec_of(Config, tomllib.loads(files.read(path).decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
    folder = Path(path).parent

    def placed(part: Schema) -> dict[str, object]:
        return {name: folder / value for name, value in part if isinstance(value, Path)}

    changes = placed(config) | {"server": config.server.model_copy(update=placed(config.server))}
    if config.model and "://" not in config.model:
        changes["model"] = str(folder / config.model)
    return config.model_copy(update=changes)
