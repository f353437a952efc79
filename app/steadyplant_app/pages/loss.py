"""The losses of a training, as far as it has come."""

import numpy as np

from steadyplant.plots.chart import Axis, Chart, Panel, Trace
from steadyplant_app.jobs.schemas import JobDetail


def loss_chart(job: JobDetail) -> Chart:
    """The history is thinned, so the newest figures are added: in a long training they are what moves."""
    history, newest = job.history, job.progress
    done = 100 * np.array([*history.fraction, newest.fraction])
    traces = [
        Trace("Training", "measured", done, [*history.training_loss, newest.training_loss]),
        Trace("Validation", "model", done, [*history.validation_loss, newest.validation_loss], "steps"),
    ]
    return Chart(
        Axis("Progress (%)", range=(0, 100)),
        [Panel("Loss", traces, "RMS error, in standard deviations of the outputs")],
        {"measured": "Training, of each candidate in turn", "model": "Validation, best candidate"},
        logarithmic=True,
        source=f"/jobs/{job.id}/chart",
    )
