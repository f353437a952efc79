"""jax-sysid on Silverbox: a residual state-space network, by L-BFGS. `benchmarks.training` runs this."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax_sysid.models import Model

STATES, NEURONS, SKIPPED = 4, 12, 300


def step(x: jax.Array, u: jax.Array, weights: list) -> jax.Array:
    A, B, _, _, W1, W2, b = weights
    return A @ x + B @ u + W2 @ jnp.tanh(W1 @ jnp.concatenate([x, u]) + b)


def output(x: jax.Array, u: jax.Array, weights: list) -> jax.Array:
    return weights[2] @ x + weights[3] @ u


def main(folder: str, evaluations: str) -> None:
    jax.config.update("jax_enable_x64", True)
    training, test = (
        np.loadtxt(f"{folder}/{name}.csv", delimiter=",", skiprows=1)[:, 1:] for name in ("train", "test")
    )
    offset, scale = training.mean(axis=0), training.std(axis=0)
    training, test = (training - offset) / scale, (test - offset) / scale
    rng, started = np.random.default_rng(0), time.perf_counter()
    shapes = [(STATES, 1), (1, STATES), (1, 1), (NEURONS, STATES + 1), (STATES, NEURONS), (NEURONS,)]
    model = Model(STATES, 1, 1, state_fcn=step, output_fcn=output)
    model.init(params=[0.5 * np.eye(STATES), *(rng.normal(0, 0.1, shape) for shape in shapes)])
    model.loss(rho_x0=1e-8, rho_th=1e-8)
    model.optimization(adam_epochs=0, lbfgs_epochs=int(evaluations), iprint=-1)
    model.fit(training[:, 1:], training[:, :1])
    seconds = time.perf_counter() - started
    error = (model.predict(np.zeros(STATES), test[:, :1])[0] - test[:, 1:])[SKIPPED:]
    print(f"jax-sysid: {1e3 * scale[1] * np.sqrt(np.mean(error**2)):.3f} mV after {seconds:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
