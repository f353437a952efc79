"""The plain sentence that opens each answer, in the plant's names and units and the user's own limits."""

from collections.abc import Iterable, Mapping, Sequence

from steadyplant.analysis.transfer import TransferFunction
from steadyplant.control.design import Design
from steadyplant.control.tuning import MARGIN
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.loops import PidCertificate
from steadyplant.plots.wording import counted, duration, names, number, span
from steadyplant.report.contents import Tried
from steadyplant.verification.results import Mismatch, ReachableSet, Robustness

Ends = tuple[float | None, float | None]
_MOST_NAMED = 4
_MINUS = "\N{MINUS SIGN}"
_CALM = MARGIN / 2
"""A loop with a smaller modulus margin may oscillate."""


def title(definition: Definition) -> str:
    """What a model without a name is called."""
    return mapping(definition.inputs, definition.outputs)


def mapping(inputs: list[str], outputs: list[str]) -> str:
    sides = (outputs, "output"), (inputs, "input")
    return " from ".join(", ".join(all) if len(all) <= 3 else counted(len(all), noun) for all, noun in sides)


def fitness(model: ModelCore) -> str:
    outputs = _joined(model.definition.outputs)
    return {
        "fit": f"It follows {outputs} well enough to control with, within the range of its log.",
        "doubtful": f"It may not follow {outputs} well enough to control with.",
        "unfit": f"It does not follow {outputs} well enough to be used.",
    }[model.report.fitness.verdict]


def certificate(model: ModelCore) -> str:
    proved, definition = model.certificate, model.definition
    outputs = _joined(definition.outputs)
    premise = (
        "Whatever its inputs do"
        if proved.any_input
        else f"While you keep {_ranges(definition, proved.input_range, 'inward')}"
    )
    settling = duration(proved.claim.settling_time, "up")
    if proved.integrating and proved.integrating.certified:
        levels = _joined(proved.integrating.outputs)
        return f"{premise}, {levels} may ramp, as a level does, but the rate settles within {settling}."
    if proved.delta_iss.certified:
        settles = "settles" if proved.delta_iss.output_span else "forgets its start"
        return f"{premise}, this model of {outputs} cannot run away, and {settles} within {settling}."
    if proved.iss.certified:
        return f"{premise}, this model of {outputs} cannot run away, but it may never forget its start."
    return f"Nothing is proved: this model of {outputs} may run away, or never settle."


def verification(model: ModelCore, result: ReachableSet | Robustness | Mismatch) -> str:
    definition = model.definition
    horizon = duration(result.horizon * definition.sample_time)
    rarely = f"all but at most {_share(result.epsilon, 'up')} of"
    if isinstance(result, Mismatch):
        errors = _ranges(definition, result.bounds, "outward", "{name} is off by {ends}")
        return f"Plant minus model, in {rarely} stretches of {horizon}: {errors}."
    if isinstance(result, Robustness):
        causes = (f"{_amount(definition, n, size)} in {n}" for n, size in result.spec.perturbation.items())
        effects = (f"{n} by {_amount(definition, n, ends[1], 'up')}" for n, ends in result.bounds.items())
        return f"Errors of up to {_joined(causes)} move {_joined(effects)} at most, in {rarely} scenarios."
    if result.verdict is None:
        reach = _ranges(definition, result.bounds, "outward")
        return f"In {rarely} scenarios of {horizon}, the model keeps {reach}."
    if result.verdict == "unsafe":
        return _unsafe(definition, result)
    limits = _ranges(definition, {n: e for n, e in result.spec.safe_set.items() if e != (None, None)})
    if result.verdict == "proved":
        return f"The model keeps {limits} for all time, whatever the inputs do within their ranges."
    if result.verdict == "probable":
        return (
            f"The model keeps {limits} in {rarely} scenarios of {horizon}, and a search found no exception."
        )
    if result.fitness == "unfit":
        return f"No run was found that fails to keep {limits}, but the model is unfit, so that shows nothing."
    cause = "the model's own error" if result.mismatch else "the chance of a scenario that was not tried"
    return f"No run was found that fails to keep {limits}, but the margin is too small to allow for {cause}."


def _unsafe(definition: Definition, result: ReachableSet) -> str:
    passed = _passed(result.spec.safe_set, result.found_bounds)
    share = _share((result.unsafe_scenarios or 0) / result.scenarios)
    often = f"in {share} of scenarios" if result.unsafe_scenarios else "under inputs that a search found"
    amounts = [(n, _amount(definition, n, limit), _amount(definition, n, far)) for n, limit, far in passed]
    if len(amounts) == 1:
        [(name, limit, reached)] = amounts
        return f"{name} passes your limit of {limit} {often}, and reaches {reached}."
    each = (f"{name} reaches {reached} against {limit}" for name, limit, reached in amounts)
    return f"Your limits are passed {often}: {_joined(each)}."


def contradiction(model: ModelCore, result: ReachableSet | Robustness | Mismatch) -> str | None:
    """Where the model keeps limits that the plant was logged beyond."""
    if not isinstance(result, ReachableSet) or result.verdict == "unsafe":
        return None
    passed = _passed(result.spec.safe_set, model.report.data_range)
    logged = [f"{name} reached {_amount(model.definition, name, far)}" for name, _, far in passed]
    return f"The plant itself passed your limits: in the log, {_joined(logged)}." if logged else None


def pid(found: PidCertificate) -> str:
    outputs = _joined(loop.output for loop in found.loops)
    if not found.certified:
        return f"It could not be proved that these settings bring {outputs} to rest."
    margin = f", even with gains up to {number(found.gain_margin, 3, 'down')} times as high"
    return (
        f"These settings bring {outputs} to any set point within reach, for as long as no input "
        f"saturates or leaves its certified range{margin if found.gain_margin else ''}."
    )


def controller(design: Design) -> str:
    aim = f"It moves {names(design.inputs)} to control {names(design.outputs)}"
    if design.margin is None:
        return f"{aim}."
    errors = "the plant differs from the model as much as is to be expected"
    if design.margin <= 0:
        return f"{aim}, and can be unstable if {errors}."
    return f"{aim}, and {'may oscillate' if design.margin < _CALM else 'should stay calm even'} if {errors}."


def trial(tried: Tried) -> str:
    definition, scores, by_pi = tried.model.definition, tried.scores.outputs, tried.scores.baseline

    def error(name: str) -> str:
        own = f"{name} has an RMS error of {_amount(definition, name, scores[name].rmse, digits=3)}"
        return (
            f"{own} (with PI, {_amount(definition, name, by_pi.outputs[name].rmse, digits=3)})"
            if by_pi
            else own
        )

    excesses = [
        f"{name} passes your limit by {_amount(definition, name, score.limit_excess, 'up', 2)}"
        for name, score in scores.items()
        if score.limit_excess
    ]
    length = duration(tried.scenario.steps * tried.design.sample_time)
    errors = _joined(map(error, tried.steered)) if tried.steered else "every output is free"
    return f"Over {length}, {errors}{'; ' * bool(excesses)}{_joined(excesses)}."


def transfer_function(terms: Sequence[TransferFunction], level: bool) -> str:
    """Such as `2 exp(-30 s) / (1 + 120 s)`."""

    def factor(time: float) -> str:
        return f"(1 {'+' if time > 0 else _MINUS} {number(abs(time), 3)} s)"

    def written(term: TransferFunction) -> str:
        above = [number(term.gain, 3), *([factor(term.lead)] if term.lead else [])]
        above += [f"exp({number(-term.dead_time, 3)} s)"] if term.dead_time else []
        if term.damping is None:
            below = [factor(time) for time in term.time_constants if time]
        else:
            time = term.time_constants[0]
            below = [
                f"(1 + {number(2 * term.damping * time, 3)} s + ({number(time, 3)} s)\N{SUPERSCRIPT TWO})"
            ]
        below = ["s"] * level + below
        divisor = f"({' '.join(below)})" if len(below) > 1 else "".join(below)
        return " / ".join(filter(None, [" ".join(above), divisor]))

    return " + ".join(map(written, terms))


def _passed(limits: Mapping[str, Ends], reach: Mapping[str, tuple[float, float]]) -> list[tuple]:
    """The name, the limit and the value reached, for each limit that the reach goes beyond."""
    return [
        (name, limit, far)
        for name, ends in limits.items()
        if name in reach
        for sign, limit, far in zip((-1, 1), ends, reach[name], strict=True)
        if limit is not None and sign * far > sign * limit
    ]


def _amount(
    definition: Definition, name: str, value: float, rounding: str = "nearest", digits: int = 4
) -> str:
    return _with_unit(definition, name, number(value, digits, rounding))


def _with_unit(definition: Definition, name: str, text: str) -> str:
    unit = definition.units.get(name)
    return f"{text}\N{NO-BREAK SPACE}{unit}" if unit else text


def _ranges(
    definition: Definition, ranges: Mapping[str, Ends], rounding: str = "nearest", form: str = "{name} {ends}"
) -> str:
    def clause(name: str, ends: Ends) -> str:
        text = _with_unit(definition, name, span(ends, rounding))
        opening = "" if None in ends or "by" in form else "at " if ends[0] == ends[1] else "from "
        return form.format(name=name, ends=opening + text)

    return _joined(clause(name, ends) for name, ends in ranges.items())


def _share(share: float, rounding: str = "nearest") -> str:
    return f"{number(float(f'{100 * share:.12g}'), 2, rounding)}\N{NO-BREAK SPACE}%"


def _joined(clauses: Iterable[str]) -> str:
    named = list(clauses)
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED - 1 :] = [f"likewise {len(named) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))
