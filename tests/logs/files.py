"""Small logs for the tests of this package."""

import re

import numpy as np
from scipy.signal import lfilter

from steadyplant.logs import ReadOptions, Selection, prepare, read_log, write_csv


def read(*contents, **options):
    files = [(f"log{i + 1}.csv", c.encode() if isinstance(c, str) else c) for i, c in enumerate(contents)]
    return read_log(files, ReadOptions(**options))


def notes(log):
    return "\n".join(log.summary.notes)


def log_of(**columns):
    return read(write_csv(columns))


def prepared(log, inputs=("u",), outputs=("y",), **selection):
    return prepare(log, inputs, outputs, Selection(**selection))


def steps(rng, rows, low=40.0, high=60.0, hold=(10, 40)):
    """Random levels, each held for a random time."""
    return np.repeat(rng.uniform(low, high, rows), rng.integers(*hold, rows))[:rows]


def lag(u, pole=0.9):
    """A first-order plant with a gain of one, from rest under its first input."""
    return lfilter([0, 1 - pole], [1, -pole], u - u[0]) + u[0]


def followed(error, contents, options):
    """What the refusal offers, after reading with each offer. It may name no option otherwise."""
    cause, _, advice = str(error).partition(" Read it with ")
    assert not re.search(f"`({'|'.join(ReadOptions.model_fields)})", cause)
    offers = [
        {name: None if no else value for no, name, value in re.findall(r"(no )?`(\w+)=?(.*?)`", clause)}
        for clause in advice.split("; or with ")
        if advice
    ]
    for offer in offers:
        changed = options | {
            name: [value] if name == "good_quality" else value for name, value in offer.items()
        }
        read(*contents, **{name: value for name, value in changed.items() if value is not None})
    return offers
