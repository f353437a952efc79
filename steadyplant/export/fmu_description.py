"""The XML files of an FMU, for FMI 2.0 and 3.0."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from steadyplant.base.arrays import Mask
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.names import distinct

TIME, INITIAL_STATE, FIRST_INPUT = range(3)
"""Value references, as in run.h. The outputs follow the inputs, and FMI 2's initial state follows them."""

Attributes = dict[str, str]


def model_description(nameplate: Nameplate, direct: Mask, name: str, token: str, version: int) -> bytes:
    """`direct` says which outputs have feedthrough. Marking the others spares importers algebraic loops."""
    root = Element(
        "fmiModelDescription",
        {"instantiationToken" if version == 3 else "guid": token},
        fmiVersion=f"{version}.0",
        modelName=name,
        description=nameplate.claim,
        version=_printable(nameplate.model_sha256),
        generationTool=nameplate.generator,
    )
    period = repr(nameplate.sample_time)
    interface = SubElement(
        root, "CoSimulation", modelIdentifier=name, canHandleVariableCommunicationStepSize="true"
    )
    units = SubElement(root, "UnitDefinitions")
    SubElement(SubElement(units, "Unit", name="s"), "BaseUnit", s="1")
    for unit in sorted({_printable(unit) for unit in nameplate.units.values() if unit} - {"s"}):
        SubElement(units, "Unit", name=unit)
    categories = SubElement(root, "LogCategories")
    categories.extend([Element("Category", name=f"logStatus{status}") for status in ("Warning", "Error")])
    SubElement(root, "DefaultExperiment", startTime="0", stepSize=period)
    if version == 3:
        interface.attrib.update(
            canGetAndSetFMUState="true", fixedInternalStepSize=period, hasEventMode="true"
        )
        root.extend([_variables_3(nameplate), _structure_3(len(nameplate.inputs), direct)])
    else:
        interface.attrib.update(canGetAndSetFMUstate="true", canNotUseMemoryManagementFunctions="true")
        SubElement(SubElement(interface, "SourceFiles"), "File", name="fmu.c")
        root.extend([_variables_2(nameplate), _structure_2(len(nameplate.inputs), direct)])
    return _xml(root)


def build_description(name: str, version: int) -> bytes:
    root = Element("fmiBuildDescription", fmiVersion="3.0")
    configuration = SubElement(root, "BuildConfiguration", modelIdentifier=name)
    sources = SubElement(configuration, "SourceFileSet", language="C99")
    SubElement(sources, "SourceFile", name="fmu.c")
    SubElement(
        sources,
        "PreprocessorDefinition",
        name=f"FMI{version}_OVERRIDE_FUNCTION_PREFIX",
        value="1",
        optional="true",
        description="For a shared library. Without it, each function starts with the model identifier.",
    )
    return _xml(root)


def _signals(nameplate: Nameplate) -> Iterator[tuple[int, str, Attributes]]:
    """Each signal's value reference, its causality, and the attributes of its number."""
    for index, signal in enumerate(nameplate.inputs + nameplate.outputs):
        number = {"unit": _printable(unit)} if (unit := nameplate.units[signal]) else {}
        if is_input := index < len(nameplate.inputs):
            number["start"] = repr(nameplate.initial_input[index])
            if nameplate.limited:
                number["min"], number["max"] = map(repr, nameplate.input_range[signal])
        yield FIRST_INPUT + index, "input" if is_input else "output", number


def _names(nameplate: Nameplate, *others: str) -> list[str]:
    """Of the signals and then the others, which give way where a signal has their name."""
    return distinct(map(_printable, [*nameplate.inputs, *nameplate.outputs, *others]))


def _variables_3(nameplate: Nameplate) -> Element:
    *names, time, initial_state = _names(nameplate, "time", "initial_state")
    variables = Element("ModelVariables")

    def add(name: str, reference: int, causality: str, number: Attributes) -> Element:
        return SubElement(
            variables, "Float64", number, name=name, valueReference=str(reference), causality=causality
        )

    add(time, TIME, "independent", {"unit": "s"})
    start = " ".join(map(repr, nameplate.initial_state))
    state = add(initial_state, INITIAL_STATE, "parameter", {"variability": "fixed", "start": start})
    SubElement(state, "Dimension", start=str(len(nameplate.initial_state)))
    for name, signal in zip(names, _signals(nameplate), strict=True):
        add(name, *signal)
    return variables


def _variables_2(nameplate: Nameplate) -> Element:
    signals, states = list(_signals(nameplate)), nameplate.initial_state
    names = _names(nameplate, "time", *(f"initial_state[{i + 1}]" for i in range(len(states))))
    end = FIRST_INPUT + len(signals)
    parameters = [(end + i, "parameter", {"start": repr(x)}) for i, x in enumerate(states)]
    entries = [*signals, (TIME, "independent", {"unit": "s"}), *parameters]
    variables = Element("ModelVariables")
    for name, (reference, causality, number) in zip(names, entries, strict=True):
        variable = SubElement(
            variables, "ScalarVariable", name=name, valueReference=str(reference), causality=causality
        )
        variable.set("variability", "fixed" if causality == "parameter" else "continuous")
        SubElement(variable, "Real", number)
    return variables


def _structure_3(nu: int, direct: Mask) -> Element:
    inputs = list(range(FIRST_INPUT, FIRST_INPUT + nu))
    structure = Element("ModelStructure")
    for tag, always in (("Output", []), ("InitialUnknown", [INITIAL_STATE])):
        for reference, reached in enumerate(direct, FIRST_INPUT + nu):
            dependencies = " ".join(map(str, always + inputs if reached else always))
            SubElement(structure, tag, valueReference=str(reference), dependencies=dependencies)
    return structure


def _structure_2(nu: int, direct: Mask) -> Element:
    """FMI 2 counts the variables from 1. An initial output may depend on anything, so it lists nothing."""
    structure = Element("ModelStructure")
    outputs, initial = SubElement(structure, "Outputs"), SubElement(structure, "InitialUnknowns")
    inputs = " ".join(map(str, range(1, nu + 1)))
    for index, reached in enumerate(direct, nu + 1):
        SubElement(outputs, "Unknown", index=str(index), dependencies=inputs if reached else "")
        SubElement(initial, "Unknown", index=str(index))
    return structure


def _printable(text: str) -> str:
    """XML cannot hold control characters, and FMI's names no tabs or line breaks: they become escapes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, "UTF-8", xml_declaration=True)
