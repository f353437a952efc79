"""Verifications in a model's file, and the check that repeats them."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from steadyplant.errors import InputError
from steadyplant.models import file
from steadyplant.models.core import ModelCore
from steadyplant.verification import mismatch
from steadyplant.verification.counts import epsilon_supported
from steadyplant.verification.experiment import sides_of
from steadyplant.verification.jobs import verify
from steadyplant.verification.results import AnyVerification, Case, Mismatch, ReachableSet, Robustness
from steadyplant.verification.setting import as_box
from steadyplant.verification.wording import chance

Stated = ReachableSet | Robustness | Mismatch

MAX_ATTACHED = 32 * 2**20
"""Bytes of JSON. safetensors refuses a header of more than 100 MB."""
_KEY = "verifications"
_LIST = TypeAdapter(list[AnyVerification])
_AGREEMENT = 1e-6
_TEMPLATE_AGREEMENT = 1e-3
"""A thin ellipsoid magnifies the rounding of its outputs."""
_STRENGTH = {None: 0, "unsafe": 0, "undecided": 1, "probable": 2, "proved": 3}
_OWN_WORD = {False: "the envelope, and how far the search reached,", True: "the windows' errors"}


def attach(data: bytes, verifications: Iterable[AnyVerification]) -> bytes:
    """A model's file with these verifications in it, in this order and as far as there is room."""
    kept, room = [], MAX_ATTACHED
    for verification in verifications:
        if (size := len(verification.model_dump_json())) <= room:
            kept.append(verification.model_dump(mode="json"))
            room -= size
    if not kept:
        return data
    model, attachments = file.unpack(data)
    return file.dumps(model, attachments | {_KEY: kept})


def attached(data: bytes) -> list[AnyVerification]:
    """The verifications in a file, with the figures that it states: `check` says if they are true."""
    return [AnyVerification(stated) for stated in _read(*file.unpack(data))]


def _read(model: ModelCore, attachments: dict[str, Any]) -> list[Stated]:
    try:
        entries = _LIST.validate_python(attachments.get(_KEY, []))
    except ValidationError as error:
        raise InputError(f"The file's verifications are not valid: {str(error)[:300]}") from None
    return [entry.root.model_copy(update={"fitness": model.report.fitness.verdict}) for entry in entries]


def check(data: bytes) -> file.Check:
    """Checks a file's certificate, and then repeats each of its verifications from its seed.

    Verifications add to the claims of a certificate. They never pass a file that has none.
    """
    outcome = file.check(data)
    if outcome.faults:
        return outcome
    model, attachments = file.checked(data)
    try:
        stated = _read(model, attachments)
    except InputError as error:
        return file.Check(claims=[], faults=[str(error)])
    claims, faults, unchecked = [], [], []
    for number, (verification, text) in enumerate(zip(stated, attachments.get(_KEY, []), strict=True), 1):
        name = f"verification {number} ({verification.kind})"
        claims.append(f"{name}: {_claim(verification, stated)}")
        unchecked.append(f"{_OWN_WORD[isinstance(verification, Mismatch)]} of {name}")
        try:
            found = [*_faults(model, verification), *_verdict_faults(verification, text)]
            faults += [f"In {name}, {fault}." for fault in found]
        except InputError as error:
            faults.append(f"The {name} cannot be repeated. {error}")
    return file.Check(
        claims=outcome.claims + claims if outcome.claims else [],
        faults=faults,
        unchecked=outcome.unchecked + unchecked,
    )


def _verdict_faults(stated: Stated, text: dict[str, Any]) -> Iterator[str]:
    """This program never reads the verdict that a file spells out, but another may."""
    if isinstance(stated, ReachableSet):
        # Release 0.1 gave verdicts without regard to fitness.
        meant = stated if "fitness" in text else stated.model_copy(update={"fitness": None})
        if (text.get("verdict"), text.get("safe")) != (meant.verdict, meant.safe):
            yield f"the verdict is not {meant.verdict}, which its figures give"


def _claim(stated: Stated, others: Sequence[Stated]) -> str:
    claim = "" if stated.fitness == "fit" else f"for a model whose fitness is {stated.fitness}, "
    claim += f"its bounds, at epsilon {chance(stated.epsilon)} and beta {chance(stated.beta)}"
    if isinstance(stated, Mismatch):
        return f"{claim}, if its windows' errors are as stated (the data are not in the file)"
    if isinstance(stated, ReachableSet):
        claim += f"; verdict {stated.verdict}" if stated.verdict else ""
        if stated.mismatch and stated.mismatch not in [m.bound for m in others if isinstance(m, Mismatch)]:
            claim += ", given a mismatch bound that the file does not back"
    return claim


def _faults(model: ModelCore, stated: Stated) -> Iterator[str]:
    if stated.model_sha256 != model.certificate.model_sha256:
        yield "the hash is that of another model"
    elif stated.bounds.keys() != set(model.definition.outputs):
        yield "the bounds are not those of the model's outputs"
    elif isinstance(stated, Mismatch):
        yield from _mismatch_faults(model, stated)
    elif isinstance(stated, Robustness):
        fresh = verify(model, stated.spec, threads=os.cpu_count() or 1)
        assert isinstance(fresh, Robustness)
        yield from _sampling_faults(model, stated, fresh)
        if fresh.clipped and not stated.clipped:
            yield "it is not stated that perturbed inputs are clipped"
    else:
        fresh = verify(model, stated.spec, stated.mismatch, threads=os.cpu_count() or 1)
        assert isinstance(fresh, ReachableSet)
        yield from _sampling_faults(model, stated, fresh)
        yield from _safety_faults(model, stated, fresh)


def _sampling_faults(
    model: ModelCore, stated: ReachableSet | Robustness, fresh: ReachableSet | Robustness
) -> Iterator[str]:
    # The search may end elsewhere on another processor, so its cases are simulated, not compared.
    same = "scenarios", "free_parameters", "epsilon", "beta", "horizon", "within_certificate", "within_data"
    yield from _differences(stated, {field: getattr(fresh, field) for field in same})
    for field in ("bounds", "certified_bounds"):
        yield from _too_narrow(model, field, stated, fresh)
    for field in ("worst_scenario", "worst_found"):
        case = getattr(stated, field)
        if not _replays(model, case, fresh):
            yield f"{field} does not take {case.output!r} to {case.value:.9g} at sample {case.step}"


def _safety_faults(model: ModelCore, stated: ReachableSet, fresh: ReachableSet) -> Iterator[str]:
    if _STRENGTH[stated.verdict] > _STRENGTH[fresh.verdict]:
        yield f"its figures give the verdict {stated.verdict}, but the replay finds {fresh.verdict}"
    # A scenario within rounding of a limit may fall on either side of it.
    if (stated.unsafe_scenarios or 0) < 0.99 * (fresh.unsafe_scenarios or 0) - 1:
        yield f"unsafe_scenarios is stated as {stated.unsafe_scenarios}, but is {fresh.unsafe_scenarios}"
    if stated.spec.initial != fresh.spec.initial:
        yield "it is not stated where the levels start"
    yield from _too_narrow(model, "plant_bounds", stated, fresh)
    if stated.scaled_set and not _same_template(stated, fresh):
        yield "scaled_set is not the set that the scenarios give"


def _same_template(stated: ReachableSet, fresh: ReachableSet) -> bool:
    ours, theirs = fresh.scaled_set, stated.scaled_set
    if ours is None or theirs is None:
        return False
    shapes = [
        np.array(
            [*s.center.values(), *s.semi_axes.values(), *(x for row in s.correlation or [] for x in row)]
        )
        for s in (ours, theirs)
    ]
    slack = max(3 * fresh.rounding[name] / size for name, size in ours.semi_axes.items())
    alike = len(shapes[0]) == len(shapes[1]) and np.allclose(shapes[0], shapes[1], rtol=_AGREEMENT, atol=1e-9)
    return alike and theirs.scale >= ours.scale * (1 - _TEMPLATE_AGREEMENT) - slack


def _too_narrow(
    model: ModelCore, field: str, stated: ReachableSet | Robustness, fresh: ReachableSet | Robustness
) -> Iterator[str]:
    """Wider bounds claim less, and so are true as well."""
    names = model.definition.outputs
    claimed, found = (as_box(getattr(result, field) or {}, names) for result in (stated, fresh))
    spread = as_box(fresh.bounds, names)
    share = _TEMPLATE_AGREEMENT if getattr(fresh, "scaled_set", None) else _AGREEMENT
    slack = 3 * np.array([fresh.rounding[name] for name in names]) + share * (spread.high - spread.low)
    short = sides_of(claimed) + np.tile(slack, 2) < sides_of(found)
    for i in np.flatnonzero(short.reshape(2, -1).any(axis=0)):
        yield (
            f"{field} of {names[i]!r} are stated as [{claimed.low[i]:.9g}, {claimed.high[i]:.9g}], "
            f"but the replay finds [{found.low[i]:.9g}, {found.high[i]:.9g}]"
        )


def _replays(model: ModelCore, case: Case, fresh: ReachableSet | Robustness) -> bool:
    runs = [model.simulate(run.inputs, run.state).outputs for run in (case.simulate, case.perturbed) if run]
    if not all(0 <= case.step < len(run.get(case.output, [])) for run in runs):
        return False
    values = [run[case.output][case.step] for run in runs]
    low, high = fresh.bounds[case.output]
    value = values[1] - values[0] if case.perturbed else values[0]
    return math.isclose(value, case.value, rel_tol=1e-9, abs_tol=_AGREEMENT * (high - low))


def _mismatch_faults(model: ModelCore, stated: Mismatch) -> Iterator[str]:
    names, count = model.definition.outputs, len(stated.windows)
    free = mismatch.free_parameters(model, stated.spec)
    if count < free:
        yield "the windows are too few"
        return
    if stated.data_sha256 == model.report.data_sha256:
        yield "the data are those that the model was trained on"
    epsilon = epsilon_supported(count, stated.beta, free)
    found = {"scenarios": count, "free_parameters": free, "epsilon": epsilon, "horizon": stated.spec.horizon}
    yield from _differences(stated, found | {"beta": stated.spec.beta})
    if mismatch.fitted(model, stated.spec, stated.windows) not in as_box(stated.bounds, names):
        yield "the bounds do not hold every window's errors"


def _differences(stated: object, found: dict[str, Any]) -> Iterator[str]:
    for field, value in found.items():
        if value is None or not math.isclose(getattr(stated, field), value, rel_tol=1e-9):
            yield f"{field} is stated as {getattr(stated, field)}, but the replay finds {value}"
