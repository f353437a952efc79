"""Networks of subsystems: their wiring, their certificate as a whole, and their joint training."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from steadyplant.engine import Graph
from steadyplant.errors import InputError
from steadyplant.families.family import Ports, Scope, as_part, part_of
from steadyplant.families.network.subsystem import Subsystem
from steadyplant.families.network.wiring import wire
from steadyplant.identification import ModelSpec, Monitor, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models import file
from steadyplant.models.checker import issue
from steadyplant.models.importing import WeightsSpec, from_weights
from steadyplant.stability.intervals import Box
from steadyplant.stability.lure import is_lure, loop_matrix, lure_block
from tests.models.claims import closest_approach

BLOCKS = {
    "linear": {"order": 2},
    "ssm": {"layers": 1, "modes": 1, "hidden": 2, "width": 1},
    "nnarx": {"lags": 1, "units": [2], "activation": "relu"},
    "esn": {"units": 2, "leak": 0.6},
    "increment": {"units": [2]},
    "gru": {"units": [2]},
    "lstm": {"units": [2]},
}


def unit(inputs, outputs, family="linear", sizes=None, **fields):
    architecture = {"family": family, **(sizes or {})}
    return {"inputs": inputs.split(), "outputs": outputs.split(), "architecture": architecture, **fields}


def imported(subsystems, weights, **fields):
    outputs = sorted(name for subsystem in subsystems for name in subsystem["outputs"])
    return from_weights(
        WeightsSpec(
            family="network", inputs=["u"], outputs=outputs, subsystems=subsystems, weights=weights, **fields
        )
    )


def gains(*rows):
    """The weights of linear subsystems that are static gains."""
    return {"subsystems": [{"A": [[0]], "B": [[0] * len(row)], "C": [[0]], "D": [row]} for row in rows]}


def impulse_response(model, steps=4):
    return model.simulator.run(np.eye(steps, 1), np.zeros(model.simulator.nx)).outputs.T.tolist()


def test_links_act_within_the_step_in_whichever_order_they_are_listed():
    subsystems, weights = [unit("b", "c"), unit("u", "a"), unit("a", "b")], gains([5], [2], [3])
    assert impulse_response(imported(subsystems, weights, feedthrough=True), 2) == [[2, 0], [6, 0], [30, 0]]
    assert impulse_response(imported(subsystems, weights), 2) == [[0, 2], [0, 6], [0, 30]]


def test_only_the_link_that_closes_a_loop_is_late():
    subsystems = [unit("b", "c"), unit("u b", "a"), unit("a", "b")]
    model = imported(subsystems, gains([1], [1, 0.25], [2]), feedthrough=True)
    assert impulse_response(model, 3) == [[1, 0.5, 0.25], [2, 1, 0.5], [2, 1, 0.5]]
    assert model.certificate.delta_iss.gain["c"]["u"] == pytest.approx(4, rel=1e-4)


def test_a_link_can_be_delayed_and_clipped():
    subsystems = [unit("u", "a"), unit("u a", "b", delayed=["a"], link_limit=1.5)]
    assert impulse_response(imported(subsystems, gains([2], [3, 1]), feedthrough=True), 2) == [
        [2, 0],
        [3, 1.5],
    ]


def test_every_late_link_of_any_wiring_lies_on_a_loop():
    rng = np.random.default_rng(0)
    names = tuple("abcdef")
    for _ in range(100):
        reads = rng.random((6, 6)) < 0.2
        subsystems = [
            Subsystem(inputs=["u", *np.array(names)[row]], outputs=[name])
            for row, name in zip(reads, names, strict=True)
        ]
        wiring = wire(subsystems, Ports(("u",), names, True))
        leads = np.linalg.matrix_power(reads + np.eye(6), 6) > 0
        known = 1 + len(wiring.late)
        for placed in wiring.units:
            assert placed.reads.max() < known
            known += 1
            for name, signal in zip(placed.ports.inputs, placed.reads, strict=True):
                assert not 1 <= signal <= len(wiring.late) or leads[names.index(name), placed.index]
        assert wiring.looped == bool(len(wiring.late))


@pytest.mark.parametrize(
    ("subsystems", "cause"),
    [
        ([unit("u bb", "a"), unit("a", "b")], "no signal 'bb'. Did you mean 'b'"),
        ([unit("u", "a"), unit("a", "b c")], "no output 'c'"),
        ([unit("u", "a"), unit("a", "b u")], "no output 'u'"),
        ([unit("u", "a b"), unit("a", "b")], "'b' is an output of both subsystem 1 and subsystem 2"),
        ([], "no subsystems"),
        ([unit("u", "a")], "No subsystem has the output 'b'"),
        ([unit("b", "a"), unit("a", "b")], "No subsystem reads the input 'u'"),
        ([unit("u U", "a b")], "'u' is given twice"),
        ([unit("u", "a"), unit("u a", "b", delayed=["u"])], "no link 'u'"),
    ],
)
def test_bad_wiring_is_refused_by_the_name_of_the_signal(log, subsystems, cause):
    with pytest.raises(InputError, match=cause):
        pose(spec_of(subsystems), log)


def test_a_missing_weight_is_named_with_its_subsystem():
    weights = gains([1], [1])
    del weights["subsystems"][1]["A"]
    with pytest.raises(InputError, match=r"'subsystems\.1\.A' is missing"):
        imported([unit("u", "a"), unit("a", "b")], weights)


def ring(Wc):
    """Three one-unit LSTMs that each read the one before. At Wc = 3 this is bistable."""
    layer = {kind + gate: [0] if kind == "b" else [[0]] for kind in "WUb" for gate in "fioc"}
    first = layer | {f"W{gate}": [[0, 0]] for gate in "fio"} | {"Wc": [[0, Wc]]}
    layers = [first, layer | {"Wc": [[Wc]]}, layer | {"Wc": [[Wc]]}]
    subsystems = [
        unit(reads, gives, "lstm", delayed=[reads[-1]]) for reads, gives in (("u c", "a"), "ab", "bc")
    ]
    return imported(subsystems, {"subsystems": [{"layers": [layer], "C": [[2]]} for layer in layers]})


def test_a_ring_of_certified_blocks_with_two_equilibria_is_refused():
    model = ring(Wc=3)
    start = np.r_[0, 0.4, 0.4, 0.4, np.tile([0.5, 0.2], 3)]
    ends = [model.simulator.run(np.zeros((5000, 1)), sign * start).state for sign in (1, -1)]
    assert np.abs(ends[0] - ends[1]).max() == pytest.approx(1.96, abs=0.01)

    certificate = model.certificate
    assert [c.holds for c in certificate.conditions if c.name == "A.4"] == [True] * 3
    assert not certificate.delta_iss.certified and not certificate.iss.certified
    # The gains of the three blocks multiply to 27, so the loop's gain per link is 3.
    assert "small gain (margin -2)" in certificate.delta_iss.reason


def test_the_ring_is_certified_right_up_to_a_loop_gain_of_one():
    assert not ring(Wc=1.001).certificate.delta_iss.certified
    model = ring(Wc=0.99)
    assert model.certificate.delta_iss.condition == "comparison matrix, small gain"
    assert file.check(file.dumps(model)).passed
    assert closest_approach(model, np.random.default_rng(0)) <= 1


def test_a_witness_proves_nothing_of_a_loop_that_it_does_not_fit():
    stable, bistable = ring(Wc=0.9), ring(Wc=3)
    witness = stable.certificate.witness_arrays()
    assert issue(stable.definition, stable.weights, witness).delta_iss.certified
    own = bistable.certificate.witness_arrays() | {"rate": np.array(0.999)}
    for model, forged in [
        (bistable, witness),
        (bistable, own | {"loop.v": -np.ones(3)}),
        (bistable, own | {"loop.v": np.zeros(3)}),
        (bistable, own | {"loop.radius": np.zeros(3)}),
        (bistable, own | as_part({"P": np.eye(12), "Lam": np.ones(7), "rate": np.array(0.9)}, "lmi")),
        (stable, witness | {"loop.radius": witness["loop.radius"] / 2}),
        (stable, witness | {"rate": np.array(0.5)}),
    ]:
        assert not issue(model.definition, model.weights, forged).delta_iss.certified


@pytest.mark.parametrize(
    ("feedback", "condition"), [(0.9, "Lyapunov, small gain"), (-4, "LMI"), (1.01, None), (-12, None)]
)
def test_the_inequality_keeps_the_sign_that_the_small_gain_test_loses(feedback, condition):
    """a is a lag of gain 1 on u + b, and b = feedback * a. The loop is stable from -10 to 1."""
    weights = gains([0, 0], [feedback])
    weights["subsystems"][0] |= {"A": [[0.9]], "B": [[0.1, 0.1]], "C": [[1]]}
    model = imported([unit("u b", "a"), unit("a", "b")], weights)
    assert model.certificate.delta_iss.condition == condition
    if condition:
        assert file.check(file.dumps(model)).passed
        assert closest_approach(model, np.random.default_rng(0)) <= 1


def random_network(rng, families, size=0.35):
    """Three subsystems in a loop, with one more link anywhere."""
    subsystems, weights = [], {}
    for index, (reads, gives) in enumerate([("u c", "a"), ("a", "b"), ("u b", "c")]):
        family = str(rng.choice(families))
        reads = " ".join(dict.fromkeys([*reads.split(), rng.choice(list("abc"))]))
        limit = 2.0 if family in ("gru", "lstm") and (len(families) > 2 or rng.random() < 0.5) else None
        subsystems.append(unit(reads, gives, family, BLOCKS[family], link_limit=limit))
        graph, ports = Graph(), Ports(tuple(reads.split()), (gives,), True)
        Subsystem(**subsystems[-1]).architecture.step(Scope(graph), ports, graph.input(ports.nu))
        own = {name: rng.normal(0, size, slots.shape) for name, slots in graph.weights.items()}
        if family == "increment":
            own["Ay"] = own["Ay"] / 2 - 0.7
        weights |= as_part({name: w.tolist() for name, w in own.items()}, f"subsystems.{index}")
    return imported(subsystems, weights, feedthrough=bool(rng.integers(2)))


@pytest.mark.parametrize(
    ("families", "condition"),
    [(["gru", "lstm"], "small gain"), (list(BLOCKS), "small gain"), (list(BLOCKS)[:5], "LMI")],
    ids=["gated", "mixed", "no gates"],
)
def test_no_two_runs_break_the_certificate_of_a_random_network(families, condition):
    rng = np.random.default_rng(1)
    models = [random_network(rng, families, size) for size in np.linspace(0.15, 0.45, 8)]
    certified = [model for model in models if model.certificate.delta_iss.certified]
    assert sum(model.certificate.delta_iss.condition.endswith(condition) for model in certified) >= 2
    assert 0.3 < max(closest_approach(model, rng, tries=4) for model in certified) <= 1


def test_the_lure_form_is_the_graph():
    """A difference of two runs obeys it, with each neuron's slope taken between them."""
    rng = np.random.default_rng(2)
    for family in list(BLOCKS)[:5]:
        model = random_network(rng, [family])
        graph = model.definition.architecture.core(model.definition.ports)
        weights = model.weights | {"attenuation": rng.random(model.weights["attenuation"].shape)}
        block, n = lure_block(graph, weights, exact=True), len(graph.states)
        assert is_lure(graph) and not np.triu(block.D11).any()
        matrix = np.block([[block.A[:n, :n], block.B1[:n, :-1]], [block.C1[:-1, :n], block.D11[:-1, :-1]]])
        np.testing.assert_allclose(loop_matrix(graph, weights), matrix, atol=1e-14)

        # With no biases the origin is at rest, where tanh has the slope 1.
        weights = {name: w * (name.rpartition(".")[2][0] != "b") for name, w in weights.items()}
        if family != "nnarx":
            closed = block.B1 @ np.linalg.inv(np.eye(len(block.D11)) - block.D11)
            A, B, C, D = type(model.simulator).of(graph, weights).linearize(np.zeros(1), np.zeros(n))
            np.testing.assert_allclose((block.A + closed @ block.C1)[:, :n], np.vstack([A, C]), atol=1e-12)
            np.testing.assert_allclose(block.B2 + closed @ block.D12, np.vstack([B, D]), atol=1e-12)


def test_the_lure_form_loses_nothing_to_cancellation():
    graph = Graph()
    x = graph.state(1)
    graph.update(x, graph.weight("out", 1, 2) @ (graph.weight("in", 2, 1) @ x))
    graph.output(x)
    weights = {"in": np.array([[1e9 + 0.1], [1e9 + 0.3]]), "out": np.array([[1e9 + 0.3, -1e9 - 0.1000002]])}
    true = sum(Fraction(a) * Fraction(b) for a, b in zip(weights["out"][0], weights["in"][:, 0], strict=True))
    assert lure_block(graph, weights, exact=True).A[0, 0] == float(true)
    assert lure_block(graph, weights, exact=False).A[0, 0] != float(true)


@pytest.mark.parametrize("family", ["gru", "lstm"])
def test_training_sees_about_the_gain_that_the_checker_finds(family):
    rng = np.random.default_rng(3)
    model = random_network(rng, [family])
    placed = model.definition.architecture.wiring(model.definition.ports).units[0]
    architecture, kind, box = (
        placed.subsystem.architecture,
        placed.subsystem.family,
        Box.around_zero(placed.ports.nu, 1.0),
    )
    weights, moved = (
        {name: w / 2 for name, w in part_of(model.weights, placed.part).items()},
        rng.random(placed.ports.nu),
    )
    proof = kind.check(
        architecture, placed.ports, weights, kind.witness(architecture, placed.ports, weights, box), box
    )
    ratio = kind.peak_gain(architecture, weights, box, moved) / (proof.response(1.0).gain @ moved)
    assert 0.99 < ratio[0] < 1.3


@pytest.fixture(scope="module")
def log():
    """Two lags in a loop with a gain of 0.4."""
    rng = np.random.default_rng(0)
    u, rows = np.repeat(rng.uniform(-1.5, 1.5, 100), 8), [(0.0, 0.0)]
    for level in u[:-1]:
        a, b = rows[-1]
        a += 0.5 * (level + 0.4 * b - a)
        rows.append((a, b + 0.3 * (np.tanh(a) - b)))
    frame = pl.DataFrame(rows, schema=["a", "b"], orient="row").with_columns(u=u)
    return read_log([("log.csv", frame.write_csv().encode())], ReadOptions())


def spec_of(subsystems, steps=300, **spec):
    return ModelSpec(
        inputs=["u"],
        outputs=["a", "b"],
        architecture={"family": "network", "subsystems": subsystems},
        split={"validation": 0.2},
        training={"steps": steps, "batch": 16, "learning_rate": 0.02},
        **spec,
    )


@pytest.mark.parametrize(
    ("first", "second", "condition", "fit"),
    [
        ("linear", "increment", "LMI", 98),
        ("gru", "gru", "small gain", 97),
        ("linear", "lstm", "small gain", 90),
    ],
)
def test_a_trained_loop_ends_certified(log, first, second, condition, fit):
    subsystems = [unit("u b", "a", first), unit("a", "b", second, {"units": [3]}, name="tank")]
    model = train(pose(spec_of(subsystems, steps=900), log), Monitor(threads=1))
    assert model.certificate.delta_iss.condition.endswith(condition)
    assert any(c.part.startswith("tank") for c in model.certificate.conditions)
    assert model.report.scores.validation.fit > fit
    assert file.check(file.dumps(model)).passed
    assert closest_approach(model, np.random.default_rng(0), tries=4) <= 1


def test_a_network_that_had_no_certificate_gains_one_by_training_further(log):
    subsystems = [unit("u b", "a", "lstm", {"units": [2]}), unit("a", "b", "esn", {"units": 4})]
    free = train(pose(spec_of(subsystems, 40, stability="none"), log), Monitor(threads=1))
    further = ModelSpec(inputs=["u"], outputs=["a", "b"], split={"validation": 0.2}, training={"steps": 1})
    assert not free.certificate.delta_iss.certified
    assert train(pose(further, log, parent=free), Monitor(threads=1)).certificate.delta_iss.certified


def test_the_inequality_is_not_offered_for_gates(log):
    with pytest.raises(InputError, match="no gates"):
        pose(spec_of([unit("u b", "a", "gru"), unit("a", "b")], condition="LMI"), log)
