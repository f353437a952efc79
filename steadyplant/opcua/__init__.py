"""A link to a plant over OPC UA: record a log, play a test, serve as a soft sensor, or control."""

from importlib.util import find_spec

from steadyplant.errors import InputError

if find_spec("asyncua") is None:
    raise InputError("OPC UA needs the package asyncua. Install it with `pip install 'steadyplant[opcua]'`.")

from steadyplant.opcua.config import Config, read_config
from steadyplant.opcua.runner import Report, Runner, run

__all__ = ["Config", "Report", "Runner", "read_config", "run"]
