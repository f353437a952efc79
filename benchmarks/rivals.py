"""Linear identification by other means. Each takes u (rows, nu) and y (rows, ny), and gives the step
responses (horizon, ny, nu)."""

import contextlib
import io

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter


def _path(u: np.ndarray, lag: float, second: float, delay: float) -> np.ndarray:
    a, b = np.exp(-1 / lag), np.exp(-1 / second)
    k = np.arange(len(u))
    return np.interp(k - delay, k, lfilter([0, (1 - a) * (1 - b)], [1, -a - b, a * b], u - u[0]), left=0)


def _columns(u: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Each path's response, and its slope, whose weight is the zero."""
    lags, seconds, delays = np.exp(shapes[0]), np.exp(shapes[0] + shapes[1]), shapes[2]
    x = np.array([_path(*arguments) for arguments in zip(u.T, lags, seconds, delays, strict=True)]).T
    return np.hstack([x, np.diff(x, axis=0, prepend=0) * lags])


def _one_output(u: np.ndarray, y: np.ndarray, horizon: int, integrating: bool) -> np.ndarray:
    nu, rows = u.shape[1], np.flatnonzero(np.isfinite(y))
    ridge = np.diag(np.repeat([1 / 3, 1.0, 1e-6], [nu, nu, 1]))
    centre, width = np.repeat([np.log(15), -1.5, 5], nu), np.repeat([1.2, 1.2, 15], nu)
    bounds = np.repeat([-1, -5, 0], nu), np.repeat([6.5, 0, 100], nu)

    def columns(u: np.ndarray, p: np.ndarray) -> np.ndarray:
        x = _columns(u, p.reshape(3, nu))
        return np.cumsum(x, axis=0) / 30 if integrating else x

    def solve(p: np.ndarray, noise: tuple) -> tuple:
        X = np.c_[columns(u, p), np.arange(len(u)) / len(u) * integrating][rows]
        both = lfilter(*noise, np.diff(np.c_[X, y[rows]], axis=0), axis=0)
        A, b = np.vstack([both[:, :-1], ridge]), np.r_[both[:, -1], np.zeros(len(ridge))]
        w = np.linalg.lstsq(A, b)[0]
        return np.r_[b - A @ w, (p - centre) / width], w, np.diff(y[rows] - X @ w)

    def arima(e: np.ndarray, start: np.ndarray) -> tuple:
        """ARIMA(2, 1, 1) by conditional least squares: its coefficients, and its whitening filter."""
        found = least_squares(
            lambda c: lfilter([1, *c[:2]], [1, c[2]], e), start, bounds=([-2, -1, -0.999], 1)
        )
        c, deviation = found.x, found.fun.std()
        return c, (np.array([1, *c[:2]]) / deviation, [1, c[2]])

    fits = []
    for lag, delay in ((6, 2), (6, 10), (25, 2), (25, 10), (15, 20)):
        p, c = np.repeat([np.log(lag), -1.5, delay], nu), np.array([0, 0, -0.8])
        noise = ([1 / np.diff(y[rows]).std()], [1, -0.8])
        for _ in range(3):
            p = least_squares(
                lambda p, n=noise: solve(p, n)[0], p, bounds=bounds, x_scale=width, max_nfev=15
            ).x
            c, noise = arima(solve(p, noise)[2], c)
        errors, w, _ = solve(p, noise)
        fits.append((errors @ errors / 2 - len(rows) * np.log(noise[0][0]), p, w))
    _, p, w = min(fits, key=lambda fit: fit[0])
    step = np.outer(np.arange(horizon + 1) > 0, np.ones(nu))
    return (columns(step, p) * w[:-1])[1:].reshape(horizon, 2, nu).sum(axis=1)


def script(u: np.ndarray, y: np.ndarray, horizon: int, integrating: np.ndarray) -> np.ndarray:
    """Two lags, a zero and a dead time on each path, fitted to prediction errors under an ARIMA noise model,
    with weak priors, from a grid of starts. It is told which outputs integrate."""
    su, sy = u.std(axis=0), np.nanstd(y, axis=0)
    responses = [_one_output(u / su, (y / sy)[:, i], horizon, integrating[i]) for i in range(y.shape[1])]
    return np.stack(responses, axis=1) * sy[:, None] / su


def _filled(y: np.ndarray) -> np.ndarray:
    k = np.arange(len(y))
    return np.array([np.interp(k, k[np.isfinite(c)], c[np.isfinite(c)]) for c in y.T]).T


def arx(u: np.ndarray, y: np.ndarray, horizon: int, _: np.ndarray) -> np.ndarray:
    """Least squares for each output, with the number of lags by AIC."""
    responses = []
    for own in _filled(y).T:
        fits, most = [], min(40, len(u) // (6 * (u.shape[1] + 1)))
        for lags in range(2, most + 1, 3):
            past = np.stack([np.c_[own, u][most - lag : -lag] for lag in range(1, lags + 1)], axis=1)
            X = np.c_[past.reshape(len(past), -1), np.ones(len(past))]
            w = np.linalg.lstsq(X, own[most:])[0]
            aic = len(X) * np.log(np.mean((own[most:] - X @ w) ** 2)) + 2 * len(w)
            fits.append((aic, w[:-1].reshape(lags, -1).T))
        a, *b = min(fits, key=lambda fit: fit[0])[1]
        responses.append([lfilter([0, *taps], [1, *-a], np.ones(horizon)) for taps in b])
    return np.array(responses).transpose(2, 0, 1)


def sippy(u: np.ndarray, y: np.ndarray, horizon: int, _: np.ndarray) -> np.ndarray:
    """SIPPY's PARSIM-K, a subspace method that also holds in closed loop, with four states an output."""
    from sippy_unipi import system_identification

    y, window = _filled(y), min(20, len(u) // (8 * (u.shape[1] + y.shape[1])))
    with contextlib.redirect_stdout(io.StringIO()):
        model = system_identification(
            y.T,
            u.T,
            "PARSIM-K",
            "MeanVal",
            SS_f=window,
            SS_p=window,
            SS_fixed_order=min(4 * y.shape[1], window),
        )
    x, responses = np.zeros_like(model.B), []
    for _ in range(horizon):
        responses.append(model.C @ x + model.D)
        x = model.A @ x + model.B
    return np.array(responses)
