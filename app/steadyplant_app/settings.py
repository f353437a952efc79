"""Everything that can be configured. A field `x` is read from the environment as `STEADYPLANT_X`."""

import sys
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from steadyplant.base.hosts import is_loopback
from steadyplant_app.errors import SetupError

PREFIX = "STEADYPLANT_"
MIB = 2**20


def _split(names: str | list[str]) -> list[str]:
    return names.lower().replace(",", " ").split() if isinstance(names, str) else names


def _redis(url: str) -> str:
    if not url.startswith(("redis://", "rediss://")):
        raise ValueError("it must be redis://HOST:PORT/DB or rediss://, or unset for no broker")
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    sign_in_link: bool = False
    own_token: str | None = Field(None, min_length=32, repr=False)

    data_dir: Path = Path("steadyplant-data")
    database_url: str | None = Field(None, repr=False)
    broker_url: Annotated[str, AfterValidator(_redis)] | None = Field(None, repr=False)
    broker_prefix: str = "steadyplant:"

    cores: PositiveInt | None = None
    # Forking without exec is not safe with the system libraries of macOS, and Windows cannot.
    start_method: Literal["forkserver", "spawn"] = "forkserver" if sys.platform == "linux" else "spawn"
    lease_seconds: PositiveFloat = 15
    max_attempts: PositiveInt = 3

    max_upload_bytes: PositiveInt = 513 * MIB
    max_json_bytes: PositiveInt = 64 * MIB
    max_queued_jobs: PositiveInt = 1000

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def is_private(self) -> bool:
        """Whether only this machine is meant to reach it. With a host name, a proxy lets others in."""
        return is_loopback(self.host) and not self.allowed_hosts


@cache
def settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (
            f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise SetupError(" ".join(faults)) from None
