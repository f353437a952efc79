NOISE = 0.003
REFERENCE = {"h1": 0.8, "h2": 0.78}


def command() -> None:
    """Train, certify, test and control a model of a simulated plant."""
    from steadyplant import fit
    from steadyplant.errors import TrainingError
    from steadyplant.plants import QUADRUPLE_TANK as PLANT
    from steadyplant.plants import make_log
    from steadyplant_cli.summary import show

    show("1. Fit a model to a log of four coupled tanks: steadyplant.fit(log, inputs, outputs)", "bold")
    show("The first run compiles the kernels, which takes a while.", "dim")
    model = fit(
        make_log(PLANT, steps=2000, noise=NOISE),
        PLANT.inputs,
        PLANT.outputs,
        architecture={"family": "process"},
    )
    show(model)
    show("This is the quickest family. If none is named, `fit` also tries recurrent networks.", "dim")

    show("\n2. See that it is stable: model.certificate", "bold")
    show(model.certificate)
    if not model.certificate.delta_iss.certified:
        raise TrainingError("The demo's model should have been certified. Please report this.")

    show("\n3. Simulate a run that it has never seen: model.evaluate(another_log)", "bold")
    show(model.evaluate(make_log(PLANT, steps=1000, noise=NOISE, seed=1)))
    show(f"The sensors' noise is {NOISE} m.")

    show("\n4. Control the plant's true equations with it: model.controller()", "bold")
    controller, applied = model.controller(), {"qa": 1.63, "qb": 2.0}
    state = PLANT.rest(list(applied.values()))
    for _ in range(200):
        measured = dict(zip(PLANT.outputs, PLANT.output(state), strict=True))
        applied = controller.step(measured, applied, REFERENCE).input
        state = PLANT.step(state, [applied[name] for name in PLANT.inputs])
    for name, level in measured.items():
        show(f"{name} ends at {level:.3f} m, for a set point of {REFERENCE[name]:.3f} m")

    show("\nFor a log of your own, run `steadyplant fit log.csv --inputs a,b --outputs c`,")
    show("or run `steadyplant serve` and open its address.")
