"""No rescaled, retyped or edited file makes a false claim pass. Exact rational arithmetic is the judge."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from safetensors import numpy as safetensors

import steadyplant
from steadyplant.errors import InputError
from steadyplant.models import file
from steadyplant.models.checker import issue
from steadyplant.models.definition import Definition
from steadyplant.stability.quadratic import Definite
from steadyplant.stability.rounding import Unproved
from steadyplant_cli.commands.check import command
from tests.stability.cells import esn, gru, imported, linear


def edited(model, edit):
    """`edit(contents, arrays)` changes them in place, and the file's hash is then made to fit."""
    arrays, metadata = file.read_tensors(file.dumps(model))
    contents = json.loads(metadata["steadyplant"])
    del contents["sha256"]
    edit(contents, arrays)
    text = json.dumps(contents | {"sha256": file._digest(contents, arrays)})
    return safetensors.save(arrays, {"steadyplant": text})


def one_state(family, a, b, c, size):
    """x+ = a x + b u and y = c x near the origin, with a witness that is right but for its size."""
    rate = (1 + min(abs(a), 0.9)) / 2
    if family == "linear":
        return (
            {"order": 1},
            {"A": a, "B": b, "C": c, "by": [0]},
            {"lyapunov.P": [[size]], "lyapunov.rate": rate},
        )
    if family == "esn":
        zeros = {"Wy": 0, "Wout2": 0, "bx": [0], "by": [0]}
        return {"units": 1, "leak": 1}, {"Wx": a, "Wu": b, "Wout1": c} | zeros, {"d": [size]}
    zeros = {"B1": 0, "C1": 0, "D11": 0, "D12": 0, "D21": 0, "D22": 0, "bx": [0], "bv": [0], "by": [0]}
    witness = {"lmi.P": size * np.diag([1, 1e-3 / (1 + c * c)]), "lmi.Lam": [size], "lmi.rate": rate}
    return {"order": 1, "neurons": 1}, {"A": a, "B2": b, "C2": c} | zeros, witness


@pytest.mark.parametrize("family", ["linear", "esn", "ren"])
def test_at_any_magnitude_a_certified_figure_is_at_least_the_exact_one(family):
    rng, certified = np.random.default_rng(0), 0
    for _ in range(150):
        exponents = rng.uniform(-320, 60, 5) * rng.choice([0, 0.02, 0.1, 1], 5)
        b, c, size, per_input, per_output = (10.0**exponents).tolist()
        a = float(rng.choice([0.5, -0.8, 0.3, 1.0, 1.5]))
        sizes, weights, witness = one_state(family, a, b, c, size)
        definition = Definition(
            architecture={"family": family, **sizes},
            inputs=["u"],
            outputs=["y"],
            sample_time=1,
            feedthrough=False,
            scalers={"u": {"scale": per_input}, "y": {"scale": per_output}},
            input_range={"u": (-1, 1)},
        )
        weights = {name: np.array(w if isinstance(w, list) else [[w]], float) for name, w in weights.items()}
        witness |= {"rate": 0.99} | ({"span": [per_output]} if rng.integers(3) else {})
        try:
            claim = issue(definition, weights, witness).delta_iss
        except InputError:
            continue
        if claim.certified:
            certified += 1
            assert abs(a) < claim.rate
            pulse = Fraction(b) * Fraction(c) * Fraction(per_output) / Fraction(per_input)
            gain = pulse / (1 - abs(Fraction(a)))
            assert claim.gain["y"]["u"] >= gain
            assert claim.state_gain["u"] >= gain / Fraction(c) / Fraction(per_output)
            if claim.output_span:
                assert claim.l2_gain["y"]["u"] >= gain
                low, high = claim.steady_gain["y"]["u"]
                assert low <= pulse / (1 - Fraction(a)) <= high or family == "esn"
                left = 2 * gain * abs(Fraction(a)) ** claim.settling_samples
                assert left <= Fraction(per_output) / 50 or family == "esn"
    assert certified > 20


def test_a_matrix_passes_as_definite_only_if_it_exactly_is():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(1000):
        (a, c), size = rng.uniform(0.1, 1, 2), 10 ** rng.uniform(-320, 300)
        b = np.sqrt(a * c) * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-17, -9))
        matrix = size * np.array([[a, b], [b, c]])
        try:
            with np.errstate(all="ignore"):
                Definite(matrix, np.abs(matrix))
        except Unproved:
            continue
        passed += 1
        assert Fraction(matrix[0, 0]) * Fraction(matrix[1, 1]) > Fraction(matrix[0, 1]) ** 2
    assert passed > 50


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float32])
def test_arrays_of_another_type_are_refused(dtype):
    data = edited(esn([[0.0]]), lambda _, arrays: arrays.update({"weights.Wx": np.zeros((1, 1), dtype)}))
    assert "not float64" in file.check(data).faults[0]
    with pytest.raises(InputError, match="not float64"):
        steadyplant.load(data)


def test_a_scale_outside_the_domain_is_refused_by_name():
    with pytest.raises(InputError, match="scale of 'u' is 1e-170"):
        linear([[0.5]], scalers={"u": {"scale": 1e-170}})


def test_a_range_cannot_be_narrowed_within_the_rounding_of_its_offset():
    layer = {name: [[0.0]] for name in ("Wz", "Uz", "Wf", "Uf", "Ur")} | {"bz": [0], "bf": [0], "br": [0]}
    weights = {"layers": [layer | {"Wr": [[1.0]]}], "C": [[1.0]]}
    model = imported("gru", weights, scalers={"y": {"offset": 101325, "scale": 0.1}})
    data = edited(
        model, lambda stated, _: stated["certificate"]["output_range"].update(y=[101324.95, 101325.05])
    )
    assert "output_range" in file.check(data).faults[0]


def test_a_rate_within_1e_9_of_1_is_not_certified():
    model = linear([[1 - 5e-10]])
    witness = {"lyapunov.P": np.eye(1), "lyapunov.rate": np.array(1 - 4e-10), "rate": np.array(1 - 1e-12)}
    assert not issue(model.definition, model.weights, witness).delta_iss.certified


def test_a_file_s_own_sentences_are_never_passed_on():
    model = gru(Wr=1, Ur=0.5)
    data = edited(
        model, lambda stated, _: stated["certificate"]["delta_iss"].update(statement="The plant is safe.")
    )
    assert steadyplant.load(data).certificate == model.certificate
    assert "DOUBTFUL" in file.check(data).unchecked[0]


def test_a_signal_named_like_a_sentence_keeps_its_figures_checked():
    model = linear([[0.5]], inputs=["statement"], outputs=["iss"], input_range={})
    data = edited(
        model, lambda stated, _: stated["certificate"]["delta_iss"]["gain"]["iss"].update(statement=0.1)
    )
    assert file.check(data).faults


def test_a_search_cannot_have_passed_a_certified_figure():
    model = linear([[0.5]])
    found = model.certificate.found.model_copy(update={"gain": {"y": {"u": 3.0}}})
    assert file.check(file.dumps(replace(model, certificate=model.certificate.with_found(found)))).faults


def test_a_file_cannot_write_to_the_terminal(tmp_path):
    data = edited(
        linear([[0.5]]),
        lambda stated, _: stated["definition"]["architecture"].update(family="\x1b[2J\nPASSED"),
    )
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(SystemExit) as failure:
        command(tmp_path / "model")
    verdict, fault = failure.value.code.splitlines()
    assert verdict == "FAILED" and fault.isprintable()
