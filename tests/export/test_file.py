import json
from dataclasses import replace

import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.models.certificate import Certificate
from steadyplant.models.file import check, dumps, loads
from steadyplant.models.importing import from_file
from tests.export.specimens import SIZES, excitation, simulated, specimen
from tests.stability.cells import gru


@pytest.mark.parametrize("family", SIZES)
def test_a_file_gives_back_its_model_and_passes_its_check(family):
    model = specimen(family)
    data = dumps(model)
    assert check(data).passed
    assert dumps(loads(data)) == data
    inputs = excitation(model, 50)
    np.testing.assert_array_equal(simulated(from_file(data), inputs, None), simulated(model, inputs, None))


def test_any_changed_byte_fails_the_check():
    data = dumps(gru(Wr=1, Ur=0.5))
    for place in range(0, len(data), 23):
        assert not check(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]).passed, place


def with_new_hash(model, **changes):
    """As a forger would leave it: every hash in the file is right."""
    model = replace(model, **changes)
    digest = model.definition.sha256(model.weights)
    return dumps(replace(model, certificate=model.certificate.model_copy(update={"model_sha256": digest})))


@pytest.mark.parametrize("family", ["gru", "ssm", "nnarx"])
def test_a_forged_weight_scaler_or_range_fails_the_check(family):
    model = specimen(family)
    definition = model.definition
    scaler = definition.scalers["flow"].model_copy(update={"scale": 0.9})
    forgeries = [
        {"weights": {name: 1.01 * w for name, w in model.weights.items()}},
        {"definition": definition.model_copy(update={"scalers": definition.scalers | {"flow": scaler}})},
        {
            "definition": definition.model_copy(
                update={"input_range": definition.input_range | {"flow": (0, 9)}}
            )
        },
    ]
    for forgery in forgeries:
        assert "the checker finds" in check(with_new_hash(model, **forgery)).faults[0]


@pytest.mark.parametrize(
    "path",
    [
        ("delta_iss", "rate"),
        ("delta_iss", "overshoot"),
        ("delta_iss", "settling_time"),
        ("delta_iss", "gain", "cold", "flow"),
        ("delta_iss", "state_gain", "power"),
        ("iss", "offset"),
        ("input_range", "flow", 0),
        ("state_set", "high", 0),
        ("output_range", "hot", 0),
        ("conditions", 0, "margin"),
    ],
    ids=str,
)
def test_a_forged_figure_fails_the_check(path):
    model = specimen("gru")
    holder = stated = json.loads(model.certificate.model_dump_json())
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] *= 0.999
    [fault] = check(with_new_hash(model, certificate=Certificate(**stated))).faults
    assert fault.startswith(f"certificate.{path[0]}")


def test_a_claim_that_was_never_proved_fails_the_check():
    honest, bistable = gru(Wr=1, Ur=0.5), gru(Wr=1, Ur=3)
    assert not check(with_new_hash(bistable, certificate=honest.certificate)).passed
    with pytest.raises(InputError, match="does not pass its check"):
        from_file(with_new_hash(bistable, certificate=honest.certificate))


def test_a_file_that_claims_nothing_does_not_pass():
    outcome = check(dumps(gru(Wr=1, Ur=3)))
    assert (outcome.passed, outcome.claims, outcome.faults) == (False, [], [])
