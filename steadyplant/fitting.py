"""Where a model comes from: planning a first plant test, and fitting its log in the calling process."""

from collections.abc import Mapping, Sequence
from typing import Any

from steadyplant import planning
from steadyplant.base.keywords import spec_of
from steadyplant.identification.origin import Origin, Watcher
from steadyplant.logs import Data
from steadyplant.model import Model
from steadyplant.results.upkeep import PlantTest


def fit(
    data: Data,
    inputs: Sequence[str] | str | None = None,
    outputs: Sequence[str] | str | None = None,
    *,
    validation: Data | None = None,
    test: Data | None = None,
    read: Mapping[str, Any] | None = None,
    progress: Watcher = True,
    **spec: Any,
) -> Model:
    """Train a model of how the `outputs` answer the `inputs`, certify it, and judge its fitness for use.

    - `data` is a path, a polars or pandas frame, a mapping from names to arrays, or a list of them, one for
      each experiment. Rows with no time column are one second apart, unless `sample_time` is given.
    - `validation` and `test` are further logs, to use in place of shares of `data`.
    - `read` holds options of the reader, such as `{"date_order": "dmy"}`.
    - `progress` shows a bar in a terminal or a notebook. A function in its place is given the `fraction`,
      `stage` and losses a few times a second. Ctrl-C stops the training and all its threads.
    - Further keywords are the fields of `POST /v1/models`, such as `architecture={"family": "gru"}`,
      `delay={"qa": 3}` or `training={"max_seconds": 10}`.

    Raises `InputError` for a log or a keyword that cannot be used, before any training.

    >>> model = sp.fit("tank.csv", inputs=["qa", "qb"], outputs=["h1", "h2"])
    >>> model.fitness.verdict, model.certificate.delta_iss.certified
    ('fit', True)
    """
    signals = {
        role: [names] if isinstance(names, str) else names
        for role, names in (("inputs", inputs), ("outputs", outputs))
        if names is not None
    }
    origin = Origin.of(data, signals | spec, read, validation, test)
    return Model.of(origin.train(progress), origin)


class FirstTestSpec(planning.PlantTestSpec, planning.RoughPlant):
    pass


def plan_test(**spec: Any) -> PlantTest:
    """The inputs of a first plant test, from rough `gains` and a `settling_time`, while there is no model.

    The keywords are the fields of `POST /v1/test-plan`.

    >>> rough = {"gains": {"level": {"valve": 2}}, "settling_time": 300, "sample_time": 10}
    >>> sp.plan_test(**rough, input_limits={"valve": (40, 60)}, samples=200).duration
    2000.0
    """
    asked = spec_of(FirstTestSpec, spec)
    return PlantTest.of(planning.plan_test(asked, asked), units={})
