"""A co-simulation FMU of FMI 2.0 or 3.0: source code around the C export, and binaries built from it."""

import hashlib
import warnings
from collections.abc import Mapping
from importlib.resources import files
from importlib.util import find_spec
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from steadyplant.errors import InputError
from steadyplant.export.binaries import libraries
from steadyplant.export.c import source
from steadyplant.export.extras import required
from steadyplant.export.fmu_description import build_description, model_description
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.names import DEFAULT_NAME, identifier
from steadyplant.export.step import Step
from steadyplant.models.core import ModelCore

NAMEPLATE_FILE = "extra/steadyplant/plate.json"
SOURCE_ONLY = (
    "The FMU holds source code only, which its importer must compile. "
    "For binaries, pip install 'steadyplant[fmu]'."
)


def can_compile() -> bool:
    return find_spec("ziglang") is not None


def to_fmu(
    model: ModelCore,
    start: Mapping[str, float] | None = None,
    name: str = DEFAULT_NAME,
    version: int = 3,
    binaries: bool | None = None,
) -> bytes:
    """`name` is the model identifier. The same arguments give the same bytes.

    By default it has binaries if the `fmu` extra is installed, and else warns that it has none.
    """
    if version not in (2, 3):
        raise InputError(f"There is no FMI version {version!r} to export to. Choose 2 or 3.")
    if binaries:
        required("ziglang", extra="fmu")
    elif binaries is None and not (binaries := can_compile()):
        warnings.warn(SOURCE_ONLY, stacklevel=2)
    step, nameplate = Step(model.simulator), Nameplate.of(model, start)
    code = f"{source(step, nameplate, 'plant', private=True)}\n#define PLANT_PREFIX {identifier(name)}_\n"
    token = hashlib.sha256(f"{version}{code}".encode()).hexdigest()
    templates = files("steadyplant.export") / "templates"
    fixed = [templates / "run.h", *sorted((templates / f"fmi{version}").iterdir(), key=str)]
    sources = {file.name: file.read_bytes() for file in fixed}
    sources["plant.h"] = f'{code}#define PLANT_TOKEN "{token}"\n'.encode()
    members = {
        "modelDescription.xml": model_description(nameplate, step.direct, name, token, version),
        "sources/buildDescription.xml": build_description(name, version),
        **{f"sources/{file}": content for file, content in sources.items()},
        **(libraries(sources, name, version) if binaries else {}),
        NAMEPLATE_FILE: nameplate.model_dump_json(indent=2).encode(),
    }
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        for path, content in members.items():
            archive.writestr(ZipInfo(path), content, ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()
