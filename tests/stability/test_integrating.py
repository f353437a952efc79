"""A model with a level has a claim of its own, and never that of incremental ISS."""

from dataclasses import replace

import numpy as np
import pytest

from steadyplant.models.definition import Definition
from steadyplant.models.file import check, dumps
from tests.export.specimens import model_of


def drum(pole):
    definition = Definition(
        architecture={"family": "linear", "order": 1},
        inputs=["u"],
        outputs=["flow", "level"],
        sample_time=1,
        feedthrough=False,
        delay={"u": 2},
        input_range={"u": (-1, 1)},
        scalers={"level": {"offset": 50, "scale": 10}},
        integrating=["level"],
        rate_scalers={"level": {"scale": 0.05}},
    )
    weights = {"A": [[pole]], "B": [[0.5]], "C": [[1], [-1]], "by": [0, 0]}
    return model_of(definition, {name: np.array(entry, float) for name, entry in weights.items()})


def test_the_rates_are_certified_and_the_level_is_not():
    model = drum(0.5)
    certificate = model.certificate
    assert certificate.integrating.certified
    assert not certificate.delta_iss.certified and not certificate.iss.certified
    assert certificate.output_range["level"] is None
    level = model.simulate({"u": [1.0] * 60}).outputs["level"]
    assert certificate.claim.gain["level"]["u"] == pytest.approx(level[-2] - level[-1], rel=1e-3)
    assert check(dumps(model)).claims == ["incremental ISS of the rates, with exact sums for 'level'"]


def test_no_claim_can_be_moved_to_a_model_that_it_is_false_of():
    honest, unstable = drum(0.5), drum(1.5)
    assert not check(dumps(unstable)).passed
    promoted = honest.certificate.model_copy(update={"delta_iss": honest.certificate.claim})
    borrowed = unstable.certificate.model_copy(update={"integrating": honest.certificate.integrating})
    assert check(dumps(replace(honest, certificate=promoted))).faults
    assert check(dumps(replace(unstable, certificate=borrowed))).faults
