"""Plant logs: uploaded bytes -> the rows as logged -> evenly sampled records to train on."""

from steadyplant.base.names import match_names
from steadyplant.logs.log import Column, Log, LogData, LogSummary, Run
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.read import Data, as_log, read_log
from steadyplant.logs.records import DataUsage, Prepared, Preview, prepare, preview
from steadyplant.logs.selection import Condition, Period, Selection
from steadyplant.logs.signals import read_signals
from steadyplant.logs.write import write_csv

__all__ = [
    "Column",
    "Condition",
    "Data",
    "DataUsage",
    "Log",
    "LogData",
    "LogSummary",
    "Period",
    "Prepared",
    "Preview",
    "ReadOptions",
    "Run",
    "Selection",
    "as_log",
    "match_names",
    "prepare",
    "preview",
    "read_log",
    "read_signals",
    "write_csv",
]
