"""Proposes PID settings, and searches for the witness of their certificate. Nothing here is trusted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.names import match_names
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.models.loop_checker import controllers, issue_loops, places, plant
from steadyplant.models.loops import MOST_STORED, Loop, PidCertificate
from steadyplant.pid.local import Local
from steadyplant.pid.spec import LoopSpec, PidSpec
from steadyplant.stability.closed_loop import ClosedLoop
from steadyplant.stability.impulses import Inexact
from steadyplant.stability.rounding import Unproved
from steadyplant.stability.search import balance, bisect

M = TypeVar("M", bound=ModelCore)

SENSITIVITY = 1.6
"""The most that a proposed loop may amplify a disturbance of any frequency, in the middle of the range."""
GAIN_MARGIN = 2.0
"""That proposed settings are slowed down for, up to eight times."""
_LARGEST_MARGIN = 10.0
_MOST_SIGNALS = 80
"""Neurons and loops together. The search grows as the cube of this."""
_ROOM = 0.985
"""What the search holds the criterion's peak to, so that the checker's intervals need not be tiny."""
_FREQUENCIES = np.r_[0.0, np.geomspace(1e-5, np.pi, 320)]
_NO_FORM = (
    "The checker cannot bound a loop around this model: it has gates, is too large, or keeps a fixed sum "
    "of a loop's output. Train the family process, linear, ssm or ren."
)
_TOO_WIDE = (
    "The circle criterion does not hold. It is only sufficient, so the loop may still converge. Lower gains, "
    "or a model whose gains vary less over input_range, are easier to certify."
)


@np.errstate(all="ignore")
def tune(model: ModelCore, spec: PidSpec | None = None) -> PidCertificate:
    """Settings for the loops that have none, and the certificate of all the loops together."""
    spec = spec or PidSpec()
    if model.report.fitness.verdict == "unfit":
        raise InputError(
            " ".join(
                [
                    "The model is unfit, so settings made on it would mislead.",
                    *model.report.fitness.reasons[:1],
                ]
            )
        )
    if not model.certificate.claim.certified:
        raise InputError("PID settings need a model that settles. Train one with `stability=delta_iss`.")
    middle = Local.at(model, 0.5)
    asked = (
        _matched(model, spec.loops)
        if spec.loops
        else _paired(middle, model.definition.inputs, model.definition.outputs)
    )
    tried = _settings(middle, asked, spec.derivative)
    return _best(model, tried).model_copy(update={"fitness": model.report.fitness.verdict})


@np.errstate(all="ignore")
def propose(model: ModelCore, inputs: Sequence[str], outputs: Sequence[str]) -> list[Loop]:
    """PI loops among these signals that are well damped in the middle of the range, with no certificate."""
    middle = Local.at(model, 0.5)
    return _settings(middle, _paired(middle, inputs, outputs), derivative=False)[0]


def _paired(middle: Local, inputs: Sequence[str], outputs: Sequence[str]) -> list[LoopSpec]:
    return [LoopSpec(**dict(pair)) for pair in middle.pairing(inputs, outputs)]


def _settings(middle: Local, asked: Sequence[LoopSpec], derivative: bool) -> list[list[Loop]]:
    """The user's own if all are given. Else the quickest that are damped, and then ever slower ones."""

    def settings(slower: float) -> list[Loop]:
        return [
            Loop(**loop.model_dump(exclude_none=True)) if loop.gain else middle.simc(loop, derivative, slower)
            for loop in asked
        ]

    proposed, factors = np.array([loop.gain is None for loop in asked]), 2 ** np.arange(0, 7, 0.5)
    if not proposed.any():
        return [settings(1.0)]
    if slower := next((f for f in factors if _damped(middle.closed(settings(f)), proposed)), None):
        return [settings(slower * f) for f in factors[:7]]
    pairs = ", ".join(f"{loop.input!r} on {loop.output!r}" for loop in asked)
    raise InputError(
        f"No settings damp the loops of {pairs}: they work against each other. "
        "Name another pairing in `loops`, or fewer loops."
    )


def attach(model: M, *certificates: PidCertificate) -> M:
    """The model with those of these that are certified in its `certificate.pid`, ahead of what is there."""
    kept: list[PidCertificate] = []
    for each in (*certificates, *model.certificate.pid):
        if each.certified and each.model_sha256 != model.certificate.model_sha256:
            raise InputError("These loops were certified around another model. Certify them around this one.")
        if each.certified and all(each.loops != other.loops for other in kept):
            kept.append(each.model_copy(update={"fitness": None}))
    return replace(model, certificate=model.certificate.model_copy(update={"pid": kept[:MOST_STORED]}))


def _matched(model: ModelCore, loops: Sequence[LoopSpec]) -> list[LoopSpec]:
    definition = model.definition
    matched = [
        loop.model_copy(
            update={
                "output": match_names([loop.output], definition.outputs, "output")[0],
                "input": match_names([loop.input], definition.inputs, "input")[0],
            }
        )
        for loop in loops
    ]
    places(definition, matched)
    return matched


def _best(model: ModelCore, tried: Sequence[list[Loop]]) -> PidCertificate:
    """The first settings that have GAIN_MARGIN, or else the first that have a lesser margin."""
    definition, weights = model.definition, model.weights
    try:
        response = plant(definition, weights, tried[0])
        if len(response.error) > _MOST_SIGNALS:
            raise Unproved
    except Unproved:
        return _refused(model, tried, _NO_FORM)
    for wanted in (GAIN_MARGIN, 1.4, 1.0):
        for loops in tried:
            for margin, scaling in _margins(ClosedLoop(response, controllers(definition, loops)), wanted):
                if (found := issue_loops(definition, weights, loops, margin, scaling)).certified:
                    return found
    return _refused(model, tried, _TOO_WIDE)


def _refused(model: ModelCore, tried: Sequence[list[Loop]], reason: str) -> PidCertificate:
    """With no proof to lean on, the settings are tried at operating points across the range."""
    inputs, rng = model.definition.inputs, np.random.default_rng(0)
    shares = np.transpose([rng.permutation(np.linspace(0.02, 0.98, 15)) for _ in inputs])
    points = [Local.at(model, share) for share in (0.5, *shares)]

    def unstable_at(loops: list[Loop], factor: float) -> Local | None:
        raised = [loop.model_copy(update={"gain": factor * loop.gain}) for loop in loops]
        return next((point for point in points if not is_stable(point.closed(raised))), None)

    loops = next((loops for loops in tried[:-1] if not unstable_at(loops, GAIN_MARGIN)), tried[-1])
    if point := unstable_at(loops, 1.0):
        where = ", ".join(f"{name} = {u:.4g}" for name, u in zip(inputs, point.inputs, strict=True))
        reason = (
            f"The loop is unstable, or all but unstable, at {where}. "
            "Check the pairing and the gains' signs, or lower the gains."
        )
    return PidCertificate(loops=loops, certified=False, reason=reason)


def is_stable(linear: ClosedLoop) -> bool:
    """Of a loop with no neurons."""
    with suppress(Unproved):
        linear.verify(1.0, np.ones(len(linear.plant.error)))
        return True
    return False


def _damped(linear: ClosedLoop, loops: Array) -> bool:
    """Whether it is stable, and these loops keep (I + C P)^-1 = F^-1 D within SENSITIVITY."""
    if not is_stable(linear):
        return False
    difference = Inexact.exact(1 - np.exp(-1j * _FREQUENCIES))[:, None]
    inverse = np.linalg.inv(linear.matrices(_FREQUENCIES, _FREQUENCIES, 1.0)[0].value)
    sensitivity = inverse.diagonal(axis1=1, axis2=2) * linear.controllers.polynomials(difference)[1].value
    return bool((np.abs(sensitivity[:, loops]) <= SENSITIVITY).all())


def _margins(loop: ClosedLoop, least: float) -> list[tuple[float, Array]]:
    """Gain margins from `least` up with their scalings, the largest first."""
    found: list[tuple[float, Array]] = []

    def holds(log: float) -> bool:
        margin = float(np.floor(100 * np.exp(log) + 1e-9) / 100)
        if (scaling := _scaling(loop, margin)) is not None:
            found.insert(0, (margin, scaling))
        return scaling is not None

    if holds(np.log(least)) and not holds(np.log(_LARGEST_MARGIN)):
        bisect(holds, np.log(least), np.log(_LARGEST_MARGIN), steps=6)
    return found


def _scaling(loop: ClosedLoop, margin: float) -> Array | None:
    """It is sought on a few frequencies, to which the worst of the rest are added."""
    F, B, C, D = (part.value for part in loop.matrices(_FREQUENCIES, _FREQUENCIES, margin))
    try:
        T = D - C @ np.linalg.solve(F, B)
        # No scaling brings a norm below the spectral radius.
        if np.abs(np.linalg.eigvals(T[::4])).max() >= _ROOM:
            return None
    except np.linalg.LinAlgError:
        return None
    chosen, d = np.r_[: len(T) : 16], np.ones(T.shape[-1])
    for _ in range(4):
        d = d * balance(d[:, None] * T[chosen] / d)
        peaks = np.linalg.norm(d[:, None] * T / d, 2, axis=(1, 2))
        if peaks.max() < _ROOM:
            return d
        if peaks[chosen].max() > 1.1:
            break
        chosen = np.union1d(chosen, np.argsort(peaks)[-13::4])
    return None
