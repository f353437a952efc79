import ctypes
import subprocess

import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.export.c import to_c
from steadyplant.families.registry import FAMILIES
from tests.export.specimens import (
    SPECIMENS,
    STRICT_C,
    CModel,
    assert_matches,
    excitation,
    simulated,
    specimen,
)


@pytest.mark.parametrize(("family", "variant"), [*SPECIMENS, *((family, "plain") for family in FAMILIES)])
def test_compiled_c_follows_simulate(family, variant, tmp_path):
    model = specimen(family, variant)
    compiled, inputs, nx = CModel(tmp_path, to_c(model)), excitation(model), model.simulator.nx
    expected = simulated(model, inputs, compiled.numbers("initial_state", nx))
    assert_matches(compiled.run(inputs, nx, model.simulator.ny), expected)


def test_it_carries_its_hash_range_and_start(tmp_path):
    model = specimen("gru")
    compiled = CModel(tmp_path, to_c(model, {"flow": 1.5}, "Tank_2"), "Tank_2")
    assert compiled.constant(ctypes.c_char * 65, "sha256").value.decode() == model.certificate.model_sha256
    assert compiled.numbers("input_low", 2) + compiled.numbers("input_high", 2) == [1, 99_000, 3, 101_000]
    assert compiled.texts("output_units", 3) == ["", "°C", ""]
    held = np.tile(compiled.numbers("initial_input", 2), (50, 1))
    assert held[0].tolist() == [1.5, 1e5]
    np.testing.assert_allclose(
        compiled.run(held, model.simulator.nx, 3), simulated(model, held, None), rtol=1e-12
    )
    in_range = [compiled.call("in_range", np.array([flow, 1e5])) for flow in (1, 3, 0.99, 3.01, np.nan)]
    assert in_range == [1, 1, 0, 0, 0]


def test_a_limit_does_not_hide_a_failed_sensor(tmp_path):
    model = specimen("linear", "dressed")
    outputs = CModel(tmp_path, to_c(model)).run(np.array([[np.nan, 1e5]]), model.simulator.nx, 3)
    assert np.isnan(outputs).all()


def test_two_models_share_a_program(tmp_path):
    """One is included whole, and the other as its own header and then linked."""
    first, second = specimen("gru"), specimen("linear")
    (tmp_path / "first.c").write_text(to_c(first, name="first"))
    (tmp_path / "second.c").write_text(to_c(second, name="second"))
    (tmp_path / "main.c").write_text(
        """#include <stdio.h>
        #include "first.c"
        #define SECOND_DECLARATIONS_ONLY
        #include "second.c"
        int main(void) {
            double a[FIRST_STATES], b[SECOND_STATES], y[FIRST_OUTPUTS], z[SECOND_OUTPUTS];
            first_reset(a);
            second_reset(b);
            first_step(a, first_initial_input, y);
            second_step(b, second_initial_input, z);
            printf("%.17g %.17g", y[0], z[0]);
        }
        """
    )
    subprocess.run([*STRICT_C, "-O2", "main.c", "second.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "main", text=True)
    expected = [simulated(model, np.array([[2, 1e5]]), None)[0, 0] for model in (first, second)]
    assert list(map(float, printed.split())) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", ["", "2nd", "a b", "a;", "é", "a\n", "a" * 41])
def test_a_name_must_be_an_identifier(name):
    with pytest.raises(InputError, match="beginning with a letter"):
        to_c(specimen("linear"), name=name)
