"""An FMI 3.0 co-simulation FMU, as source code around the C export. The importer brings FMI's headers."""

import hashlib
from collections.abc import Iterable, Mapping
from importlib.resources import files
from io import BytesIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from steadyplant.export.c import DEFAULT_NAME, identifier, source
from steadyplant.export.plate import Plate
from steadyplant.export.step import Step
from steadyplant.models.core import ModelCore

TIME, INITIAL_STATE, FIRST_INPUT = range(3)
"""Value references, as in fmu.c. The outputs follow the inputs."""
PLATE_FILE = "extra/steadyplant/plate.json"


def to_fmu(model: ModelCore, start: Mapping[str, float] | None = None, name: str = DEFAULT_NAME) -> bytes:
    """`name` is the model identifier. The same arguments give the same bytes."""
    step, plate = Step(model.simulator), Plate.of(model, start)
    code = source(step, plate, "plant", private=True)
    token = hashlib.sha256(code.encode()).hexdigest()
    templates = files("steadyplant.export") / "templates"
    members: dict[str, str | bytes] = {
        "modelDescription.xml": _xml(_model_description(plate, step, identifier(name), token)),
        "sources/buildDescription.xml": _xml(_build_description(name)),
        "sources/fmu.c": (templates / "fmu.c").read_bytes(),
        "sources/unsupported.h": (templates / "unsupported.h").read_bytes(),
        "sources/plant.h": f'{code}\n#define PLANT_TOKEN "{token}"\n',
        PLATE_FILE: plate.model_dump_json(indent=2),
    }
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        for path, content in members.items():
            archive.writestr(ZipInfo(path), content, ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()


def _model_description(plate: Plate, step: Step, name: str, token: str) -> Element:
    root = Element(
        "fmiModelDescription",
        fmiVersion="3.0",
        modelName=name,
        instantiationToken=token,
        description=plate.claim,
        version=_printable(plate.model_sha256),
        generationTool=plate.generator,
    )
    SubElement(
        root,
        "CoSimulation",
        modelIdentifier=name,
        canGetAndSetFMUState="true",
        canHandleVariableCommunicationStepSize="true",
        fixedInternalStepSize=repr(plate.sample_time),
        hasEventMode="true",
    )
    units = SubElement(root, "UnitDefinitions")
    SubElement(SubElement(units, "Unit", name="s"), "BaseUnit", s="1")
    for unit in sorted({_printable(unit) for unit in plate.units.values() if unit} - {"s"}):
        SubElement(units, "Unit", name=unit)
    categories = SubElement(root, "LogCategories")
    categories.extend([Element("Category", name=f"logStatus{status}") for status in ("Warning", "Error")])
    SubElement(root, "DefaultExperiment", startTime="0", stepSize=repr(plate.sample_time))
    root.extend([_variables(plate), _structure(plate, step)])
    return root


def _variables(plate: Plate) -> Element:
    signals = plate.inputs + plate.outputs
    *names, time, initial_state = _distinct(map(_printable, [*signals, "time", "initial_state"]))
    variables = Element("ModelVariables")

    def add(name: str, reference: int, causality: str, **attributes: str) -> Element:
        return SubElement(
            variables, "Float64", attributes, name=name, valueReference=str(reference), causality=causality
        )

    add(time, TIME, "independent", unit="s")
    start = " ".join(map(repr, plate.initial_state))
    state = add(initial_state, INITIAL_STATE, "parameter", variability="fixed", start=start)
    SubElement(state, "Dimension", start=str(len(plate.initial_state)))
    for index, (signal, name) in enumerate(zip(signals, names, strict=True)):
        variable = add(name, FIRST_INPUT + index, "input" if signal in plate.inputs else "output")
        if unit := plate.units[signal]:
            variable.set("unit", _printable(unit))
        if signal in plate.inputs:
            variable.set("start", repr(plate.initial_input[index]))
            if plate.certified != "none" and not plate.any_input:
                low, high = plate.input_range[signal]
                variable.attrib |= {"min": repr(low), "max": repr(high)}
    return variables


def _structure(plate: Plate, step: Step) -> Element:
    """With the outputs that have no feedthrough marked so, which spares the importer an algebraic loop."""
    first_output = FIRST_INPUT + len(plate.inputs)
    inputs = list(range(FIRST_INPUT, first_output))
    structure = Element("ModelStructure")
    for tag, always in (("Output", []), ("InitialUnknown", [INITIAL_STATE])):
        for reference, direct in enumerate(step.direct, first_output):
            dependencies = " ".join(map(str, always + inputs if direct else always))
            SubElement(structure, tag, valueReference=str(reference), dependencies=dependencies)
    return structure


def _build_description(name: str) -> Element:
    root = Element("fmiBuildDescription", fmiVersion="3.0")
    configuration = SubElement(root, "BuildConfiguration", modelIdentifier=name)
    SubElement(SubElement(configuration, "SourceFileSet", language="C99"), "SourceFile", name="fmu.c")
    return root


def _printable(text: str) -> str:
    """XML cannot hold control characters, and FMI's names no tabs or line breaks: they become escapes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that an earlier one has taken gets underscores."""
    taken: list[str] = []
    for name in names:
        while name in taken or not name:
            name += "_"
        taken.append(name)
    return taken


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, "UTF-8", xml_declaration=True)
