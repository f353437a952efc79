"""A search for two runs of a model that break what its certificate claims."""

import numpy as np


def _starts(model, rng):
    """Anywhere in the state set, with half of the entries at its ends."""
    low, high = np.maximum(model.state_set.low, -3), np.minimum(model.state_set.high, 3)
    return np.clip(low + rng.uniform(-0.5, 1.5, len(low)) * (high - low), low, high)


def closest_approach(model, rng, tries=8, steps=60):
    """The largest share of any certified bound that two runs were found to reach. Above 1 is a false claim.

    Each try takes a random run and then moves it the way that its derivatives say is worst.
    """
    claim, simulator, definition = model.certificate.delta_iss, model.simulator, model.definition
    gain = np.array([list(claim.gain[name].values()) for name in definition.outputs])
    state_gain = np.array(list(claim.state_gain.values()))
    low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
    nx, nu = simulator.nx, simulator.nu
    shares = []
    for _ in range(tries):
        hold = rng.choice([1, 6, steps])
        reach = rng.choice([0.01, 1.0]) * (high - low) / 2
        u = (low + high) / 2 + reach * np.repeat(rng.uniform(-1, 1, (steps // hold, nu)), hold, axis=0)
        start = rng.choice([0.0, 1.0]) * _starts(model, rng)
        run = simulator.trajectory(u, start)
        assert run.state in model.state_set
        for name, y in zip(definition.outputs, run.outputs.T, strict=True):
            ends = model.certificate.output_range[name] or (-np.inf, np.inf)
            assert ends[0] <= y.min() and y.max() <= ends[1]

        for closeness in (1.0, 1e-3):
            other = simulator.trajectory(u, start + closeness * (_starts(model, rng) - start))
            gap = np.abs(other.state - run.state).max(axis=1)
            shares.append(
                np.max(gap / (claim.overshoot * claim.rate ** np.arange(steps + 1) * gap[0] + 1e-13))
            )

        pulses = np.eye(steps * nu).reshape(steps, nu, -1)
        slopes = simulator.tangents(u, start, np.zeros((nx, steps * nu)), pulses)[1].outputs[-1]
        for slope in slopes:
            moved = np.clip(u + rng.choice([1e-3, 0.3]) * np.sign(slope).reshape(steps, nu), low, high)
            other, size = simulator.trajectory(moved, start), np.abs(moved - u).max(axis=0)
            shares.append(np.max(np.abs(other.outputs - run.outputs).max(axis=0) / (gain @ size + 1e-13)))
            shares.append(np.abs(other.state - run.state).max() / (state_gain @ size + 1e-13))
    return max(shares)


def closest_on_outputs(model, rng, tries=4, steps=150):
    """The same for each figure about runs from rest, by pairs of runs that the Jacobian says are worst."""
    claim, simulator, definition = model.certificate.delta_iss, model.simulator, model.definition
    gain, l2_gain, steady = (
        np.array([list(row.values()) for row in table.values()])
        for table in (claim.gain, claim.l2_gain, claim.steady_gain)
    )
    low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
    bands, nu = 0.02 * np.array(list(claim.output_span.values())), simulator.nu
    wait = min(claim.settling_samples, steps)
    shares = dict.fromkeys(["gain", "l2_gain", "steady_gain", "settling_samples"], 0.0)

    def note(figure, reached):
        shares[figure] = max(shares[figure], np.max(reached))

    for _ in range(tries):
        level = rng.uniform(0.9 * low + 0.1 * high, 0.1 * low + 0.9 * high)
        start, held = model.rest(level), np.tile(level, (steps, 1))
        pulses = np.eye(steps * nu, nu).reshape(steps, nu, nu)
        run, moved = simulator.tangents(held, start, np.zeros((simulator.nx, nu)), pulses)
        for i, j in np.ndindex(gain.shape):
            h, size = moved.outputs[:, i, j], 0.05 * (high - low)[j] * np.eye(nu)[j]
            peak = np.abs(np.fft.rfft(h, 4 * steps)).argmax() * np.pi / (2 * steps)
            wave = np.cos(peak * np.arange(steps)) * np.hanning(steps)
            dy = [
                (simulator.run(held + np.outer(du, size), start).outputs - run.outputs)[:, i] / size[j]
                for du in (np.sign(h[::-1]), wave)
            ]
            note("gain", np.abs(dy[0]).max() / (gain[i, j] + 1e-12))
            note("l2_gain", np.linalg.norm(dy[1]) / np.linalg.norm(wave) / (l2_gain[i, j] + 1e-12))
            ends = [simulator.run(u[None], model.rest(u)).outputs[0, i] for u in (level, level + size)]
            off_centre = abs((ends[1] - ends[0]) / size[j] - steady[i, j].mean())
            note("steady_gain", off_centre / (np.ptp(steady[i, j]) / 2 + 1e-9))
        for i in range(len(gain)):
            upward = np.roll(moved.outputs[::-1, i] > 0, wait, axis=0)
            first, second = (
                simulator.run(np.vstack([np.where(upward, *ends), held]), start).outputs[steps:]
                for ends in ((high, low), (low, high))
            )
            note(
                "settling_samples", (np.abs(first - second) / bands)[claim.settling_samples :].max(initial=0)
            )
    return shares
