"""A file's verifications pass their check, and no longer do once a claim is made stronger."""

from functools import cache

import pytest

from steadyplant.models import file
from steadyplant.verification import MismatchSpec, ReachableSetSpec, RobustnessSpec, verify
from steadyplant.verification.replay import attach, attached, check
from steadyplant.verification.results import AnyVerification
from tests.verification.models import gru
from tests.verification.test_mismatch import as_log, lag, plant

QUICK = {"epsilon": 0.1, "beta": 0.01, "horizon": 20}


@cache
def made(kind):
    specs = {
        "box": ReachableSetSpec(**QUICK, safe_set={"y": (-0.9, 0.9)}),
        "ellipsoid": ReachableSetSpec(**QUICK, template="ellipsoid"),
        "robustness": RobustnessSpec(**QUICK, perturbation={"u": 0.1}),
        "mismatch": MismatchSpec(),
    }
    return verify(lag(), specs[kind], log=as_log(plant(10, 60)))


def carrying(model, *verifications):
    return attach(file.dumps(model), map(AnyVerification, verifications))


def test_honest_verifications_pass():
    plantwide = verify(lag(), ReachableSetSpec(**QUICK), made("mismatch").bound)
    outcome = check(carrying(lag(), plantwide, *map(made, ["box", "ellipsoid", "robustness", "mismatch"])))
    assert outcome.passed, outcome.faults
    assert len(outcome.claims) == 2 + 5
    assert "does not back" not in outcome.claims[2]
    assert "does not back" in check(carrying(lag(), plantwide)).claims[2]


@pytest.mark.parametrize(
    ("kind", "path", "value", "fault"),
    [
        ("box", "bounds.y", [-0.8, 0.8], "bounds of 'y'"),
        ("box", "certified_bounds.y", [-0.999, 1], "certified_bounds of 'y'"),
        ("box", "safe", True, "which its figures give"),
        ("box", "verdict", "proved", "which its figures give"),
        ("box", "found_bounds.y", [-0.1, 0.1], "but the replay finds unsafe"),
        ("box", "unsafe_scenarios", 0, "unsafe_scenarios is stated"),
        ("box", "epsilon", 0.01, "epsilon is stated"),
        ("box", "spec.horizon", 5, "horizon is stated"),
        ("box", "spec.scenarios", 3, "cannot be repeated"),
        ("box", "worst_found.value", 0.5, "worst_found does not"),
        ("box", "worst_scenario.step", 99, "worst_scenario does not"),
        ("box", "plant_bounds", {"y": [-1, 1]}, "plant_bounds of 'y'"),
        ("box", "model_sha256", "0" * 64, "another model"),
        ("box", "bounds", 3, "not valid"),
        ("ellipsoid", "scaled_set.scale", 0.5, "scaled_set"),
        ("ellipsoid", "scaled_set.center.y", 0.5, "scaled_set"),
        ("robustness", "bounds.y", [-0.05, 0.05], "bounds of 'y'"),
        ("mismatch", "bounds.y", [-0.1, 0.1], "every window"),
        ("mismatch", "epsilon", 0.01, "epsilon is stated"),
        ("mismatch", "windows", [], "not valid"),
    ],
)
def test_a_forged_claim_fails(kind, path, value, fault):
    forged = place = made(kind).model_dump(mode="json")
    *parents, last = path.split(".")
    for parent in parents:
        place = place[parent]
    place[last] = value
    outcome = check(file.dumps(lag(), {"verifications": [forged]}))
    assert not outcome.passed
    assert fault in " ".join(outcome.faults)


@pytest.mark.parametrize("kind", ["box", "robustness", "mismatch"])
def test_no_sentence_of_a_file_is_passed_on(kind):
    edits = {"statement": "The plant is safe.", "fitness": "fit"}
    edits |= {"notes": ["Trust it."], "independence": "other"} if kind == "mismatch" else {}
    data = file.dumps(lag(), {"verifications": [made(kind).model_dump(mode="json") | edits]})
    assert attached(data)[0].model_dump() == made(kind).model_dump()
    assert "fitness is doubtful" in check(data).claims[-1]


def test_a_verification_does_not_pass_an_uncertified_model():
    model = gru(recurrence=1.5)
    outcome = check(carrying(model, verify(model, ReachableSetSpec(**QUICK, initial_state="state_set"))))
    assert (outcome.passed, outcome.faults) == (False, [])


def test_a_file_takes_only_what_it_has_room_for(monkeypatch):
    monkeypatch.setattr("steadyplant.verification.replay.MAX_ATTACHED", len(made("box").model_dump_json()))
    attachments = file.unpack(carrying(lag(), made("box"), made("robustness")))[1]
    assert [entry["kind"] for entry in attachments["verifications"]] == ["reachable_set"]
