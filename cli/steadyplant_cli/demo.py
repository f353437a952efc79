"""The main job from end to end, through the Python client."""

import numpy as np

from steadyplant.client import Client, Model, own_service
from steadyplant.errors import TrainingError
from steadyplant.plants import QUADRUPLE_TANK as PLANT
from steadyplant.plants import make_log
from steadyplant_cli.summary import console, show_certificate, show_dataset, show_model

NOISE = 0.002
HISTORY_ROWS = 50


def run() -> None:
    console.print("Starting the API and a worker. The first start compiles the kernels, which takes a while.")
    with own_service() as (url, token), Client(url, token) as client:
        tour(client)
    console.print("\nTo do this with a log of your own, run `steadyplant serve` and open its address,")
    console.print("or run `steadyplant fit log.csv --inputs a,b --outputs c`.")


def tour(client: Client, steps: int = 2000) -> None:
    heading("1. Upload a log of a quadruple tank", "POST /v1/datasets")
    dataset = client.upload(make_log(PLANT, runs=10, steps=1000, noise=NOISE), time_unit="s")
    show_dataset(dataset)

    heading("2. Train a GRU that is provably stable", "POST /v1/models")
    # In steps and not in seconds, so that a slow or busy machine gets the same model.
    spec = {"architecture": {"family": "gru", "units": [8]}, "training": {"steps": steps}}
    model = client.train(dataset, PLANT.inputs, PLANT.outputs, **spec)
    show_model(model)

    heading("3. Fetch its certificate", "GET /v1/models/{id}/certificate")
    certificate = client.certificate(model)
    show_certificate(certificate)
    if not certificate.delta_iss.certified:
        raise TrainingError("The demo's model should have been certified. Please report this.")

    heading("4. Simulate a run that it has never seen", "POST /v1/models/{id}/simulate")
    simulate(client, model)


def heading(title: str, request: str) -> None:
    console.print()
    console.print(title, style="bold", end="  ")
    console.print(request, style="dim")


def simulate(client: Client, model: Model) -> None:
    log = make_log(PLANT, steps=1000, noise=NOISE, seed=1)
    past, future = log[:HISTORY_ROWS], log[HISTORY_ROWS:]
    simulation = client.simulate(model, future, history=past)
    for name in model.outputs:
        measured, unit = future[name].to_numpy(), PLANT.units[name]
        rmse = np.sqrt(np.mean((measured - simulation.outputs[name].to_numpy()) ** 2))
        fit = 100 * (1 - rmse / measured.std())
        console.print(
            f"{name}: FIT {fit:.1f} %, RMSE {rmse:.4f} {unit}; the sensor's noise is {NOISE} {unit}"
        )
    console.print(f"Within the certificate: {'yes' if simulation.within_certificate else 'no'}")
