"""The model file: safetensors, with everything but the arrays as JSON in its metadata. Nothing is pickled."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from steadyplant.base.arrays import Weights
from steadyplant.base.names import listing
from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.families.family import as_part, part_of
from steadyplant.models.certificate import AGREEMENT, Certificate
from steadyplant.models.checker import reissue
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Report

FORMAT_VERSION = 2
_KEY = "steadyplant"
_NEGLIGIBLE = 1e-70
"""Files of release 0.1 state 0 where the checker now leaves room for underflow."""


class Contents(Schema):
    format_version: int
    definition: Definition
    certificate: Certificate
    report: Report
    attachments: dict[str, Any] = {}
    """Further claims about the model, by kind."""


class Check(Schema):
    """The outcome of re-checking a file."""

    claims: list[str]
    """What the certificate claims."""
    faults: list[str]
    unchecked: list[str] = []
    """What the file says that nothing in it can prove, and so is only its own word."""

    @property
    def passed(self) -> bool:
        return bool(self.claims) and not self.faults


def dumps(model: ModelCore, attachments: dict[str, Any] | None = None) -> bytes:
    contents = Contents(
        format_version=FORMAT_VERSION,
        definition=model.definition,
        certificate=model.certificate,
        report=model.report,
        attachments=attachments or {},
    ).model_dump(mode="json")
    arrays = (
        as_part(model.weights, "weights")
        | as_part(vars(model.prior), "prior")
        | as_part(model.extras, "extras")
    )
    arrays = {name: np.array(array, dtype="<f8", order="C") for name, array in arrays.items()}
    return safetensors.save(arrays, {_KEY: json.dumps(contents | {"sha256": _digest(contents, arrays)})})


def _digest(contents: dict[str, Any], arrays: Weights) -> str:
    digest = hashlib.sha256(json.dumps(contents, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()


def read_tensors(data: bytes) -> tuple[Weights, dict[str, str]]:
    """The arrays and the metadata of any safetensors file."""
    try:
        arrays = safetensors.load(data)
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(
            "The file is damaged, or is not safetensors with float16, float32 or float64 arrays. "
            "Download the model's file again, or save the state dict with safetensors.torch.save_file."
        ) from None
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return arrays, header.get("__metadata__") or {}


def is_model_file(data: bytes) -> bool:
    return _KEY in read_tensors(data)[1]


def unpack(data: bytes) -> tuple[ModelCore, dict[str, Any]]:
    """The model and its attachments, as the file states them: `check` says whether they are true."""
    arrays, metadata = read_tensors(data)
    try:
        stated = json.loads(metadata[_KEY])
        version, digest = stated["format_version"], stated.pop("sha256")
        newer, release = version > FORMAT_VERSION, stated["report"]["version"]
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            "This is not a steadyplant model file, or it is damaged. Download it again."
        ) from None
    if newer:
        raise InputError(
            f"The model file has format version {version}, from the newer release {release!r:.20}, and "
            f"this one reads up to {FORMAT_VERSION}. Upgrade steadyplant."
        )
    if digest != _digest(stated, arrays):
        raise InputError(
            "The model file was altered after it was written: its hash does not match. Download it again."
        )
    if other := [name for name, array in arrays.items() if array.dtype != np.float64]:
        raise InputError(f"The model file's arrays {listing(other)} are not float64, as all of them must be.")
    try:
        contents = Contents.model_validate(stated)
        prior = StatePrior(**part_of(arrays, "prior"))
    except (ValidationError, TypeError) as error:
        raise InputError(f"The model file's contents are not valid: {str(error)[:300]}") from None
    model = ModelCore(
        contents.definition,
        part_of(arrays, "weights"),
        contents.certificate,
        prior,
        contents.report,
        part_of(arrays, "extras"),
    )
    return model, contents.attachments


def loads(data: bytes) -> ModelCore:
    """With no check, for a file that this program wrote or has checked before."""
    return unpack(data)[0]


def checked(data: bytes) -> tuple[ModelCore, dict[str, Any]]:
    """The model and its attachments, or InputError if it fails its check.

    Its certificate is the one that the checker has just issued, so no sentence of the file's is passed on.
    """
    model, attachments, faults = _rechecked(data)
    if faults:
        raise InputError(f"The model file does not pass its check. {faults[0]}")
    return model, attachments


def check(data: bytes) -> Check:
    """Issues the certificate afresh from the file's weights and witness, and compares the two."""
    try:
        model, _, faults = _rechecked(data)
    except InputError as error:
        return Check(claims=[], faults=[str(error)])
    return Check(claims=list(_claims(model.certificate)), faults=faults, unchecked=list(_own_word(model)))


def _rechecked(data: bytes) -> tuple[ModelCore, dict[str, Any], list[str]]:
    model, attachments = unpack(data)
    fresh = reissue(model.definition, model.weights, model.certificate)
    faults = list(_differences(model.certificate.model_dump(), fresh.model_dump(), ("certificate",)))
    if not _prior_fits(model):
        faults.append("The prior of the initial state does not fit the model.")
    return replace(model, certificate=fresh), attachments, faults


def _prior_fits(model: ModelCore) -> bool:
    """Files of release 0.1 have one that covers the delay lines too."""
    prior, (_, core, sums) = model.prior, model.layout
    return (
        prior.mean.shape in ((core.stop - core.start,), (sums.stop,))
        and prior.spread.shape[:-1] == prior.mean.shape
        and prior.noise.shape == (len(model.definition.outputs),)
        and all((np.abs(part) < 1e100).all() for part in vars(prior).values())
        and bool((prior.noise > 0).all())
    )


def _claims(certificate: Certificate) -> Iterator[str]:
    if certificate.iss.certified:
        yield "ISS"
    if certificate.delta_iss.certified:
        yield "incremental ISS"
    if certificate.integrating and certificate.integrating.certified:
        yield f"incremental ISS of the rates, with exact sums for {listing(certificate.integrating.outputs)}"
    for each in (each for each in certificate.pid if each.certified):
        loops = ", ".join(f"{loop.input!r} on {loop.output!r}" for loop in each.loops)
        yield f"convergence of the PID loops of {loops}, with a gain margin of {each.gain_margin:g}"


def _own_word(model: ModelCore) -> Iterator[str]:
    yield f"that its fitness is {model.report.fitness.verdict.upper()}, and its scores, which need the data"
    if model.certificate.claim.output_span:
        yield "that each output_span, which the settling time is proved for, is the output's real span"
    if model.certificate.of_rates.found:
        yield "how near a search came to each certified figure"


def _differences(stated: Any, found: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(stated, dict) and isinstance(found, dict) and stated.keys() == found.keys():
        # Wording may change between releases. The figures are the claim.
        wording = {"statement", "reason"} if isinstance(found.get("certified"), bool) else set()
        for key in (key for key in stated if key not in wording):
            yield from _differences(stated[key], found[key], (*path, key))
    elif isinstance(stated, tuple) and isinstance(found, tuple):
        # A range is rounded outward by more than this, so it stays true wherever its middle lies.
        slack = (AGREEMENT if "steady_gain" in path[:-2] else 1e-13) * max(map(abs, found))
        if any(abs(a - b) > slack + _NEGLIGIBLE for a, b in zip(stated, found, strict=True)):
            yield f"{'.'.join(path)} is stated as {list(stated)}, but the checker finds {list(found)}."
    elif isinstance(stated, list) and isinstance(found, list) and len(stated) == len(found):
        for index, pair in enumerate(zip(stated, found, strict=True) if stated != found else ()):
            yield from _differences(*pair, (*path, str(index)))
    elif isinstance(stated, float) and isinstance(found, float):
        if not _agrees(stated, found, path):
            yield f"{'.'.join(path)} is stated as {stated:.12g}, but the checker finds {found:.12g}."
    elif stated != found:
        yield f"{'.'.join(path)} is stated as {stated!r:.80}, but the checker finds {found!r:.80}."


def _agrees(stated: float, found: float, path: tuple[str, ...]) -> bool:
    """Figures that are stated high may differ by rounding. Those that the witness gives are exact."""
    if path[-2:] == ("delta_iss", "rate") or path[-2] == "output_span" or path[-3:-2] == ("state_set",):
        return stated == found
    margin = path[-3:-2] == ("conditions",)
    return math.isclose(stated, found, rel_tol=AGREEMENT, abs_tol=1e-12 if margin else _NEGLIGIBLE)
