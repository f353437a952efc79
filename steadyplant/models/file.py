"""The model file: safetensors, with everything but the arrays as JSON in its metadata. Nothing is pickled."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from steadyplant.base.arrays import Weights
from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.families.family import as_part, part_of
from steadyplant.models.certificate import AGREEMENT, Certificate, issue
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Report

FORMAT_VERSION = 1
_KEY = "steadyplant"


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
    except (KeyError, TypeError, ValueError):
        raise InputError(
            "This is not a steadyplant model file, or it is damaged. Download it again."
        ) from None
    if newer:
        raise InputError(
            f"The model file has format version {version}, from the newer release {release}, and this one "
            f"reads up to {FORMAT_VERSION}. Upgrade steadyplant."
        )
    if digest != _digest(stated, arrays):
        raise InputError(
            "The model file was altered after it was written: its hash does not match. Download it again."
        )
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
    return unpack(data)[0]


def check(data: bytes) -> Check:
    """Issues the certificate afresh from the file's weights and witness, and compares the two."""
    try:
        model = loads(data)
        fresh = issue(model.definition, model.weights, model.certificate.witness_arrays())
    except InputError as error:
        return Check(claims=[], faults=[str(error)])
    stated = model.certificate
    claims = [
        name
        for name, claim in (("ISS", stated.iss), ("incremental ISS", stated.delta_iss))
        if claim.certified
    ]
    return Check(
        claims=claims, faults=list(_differences(stated.model_dump(), fresh.model_dump(), "certificate"))
    )


def _differences(stated: Any, found: Any, path: str) -> Iterator[str]:
    if isinstance(stated, dict) and isinstance(found, dict) and stated.keys() == found.keys():
        # Wording may change between releases. The figures are the claim.
        for key in stated.keys() - {"statement", "reason"} if path.endswith("iss") else stated:
            yield from _differences(stated[key], found[key], f"{path}.{key}")
    elif isinstance(stated, list | tuple) and isinstance(found, list | tuple) and len(stated) == len(found):
        for index, pair in enumerate(zip(stated, found, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif isinstance(stated, float) and isinstance(found, float):
        if not math.isclose(
            stated, found, rel_tol=_tolerance(path), abs_tol=1e-12 if path.endswith("margin") else 0
        ):
            yield f"{path} is stated as {stated:.9g}, but the checker finds {found:.9g}."
    elif stated != found:
        yield f"{path} is stated as {str(stated)[:80]}, but the checker finds {str(found)[:80]}."


def _tolerance(path: str) -> float:
    """Figures that are stated high may differ by rounding. Ranges and the rate are exact."""
    return 0.0 if path.endswith(".rate") or ".input_range." in path or ".state_set." in path else AGREEMENT
