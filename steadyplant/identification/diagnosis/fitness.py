"""The intervals of a trained model, and its fitness verdict: the gravest of what the rules find."""

from dataclasses import replace

import numpy as np

from steadyplant.analysis.assurance import Assurance
from steadyplant.analysis.signs import check_signs
from steadyplant.analysis.uncertainty import Uncertainty, to_extras
from steadyplant.base.arrays import Weights
from steadyplant.estimation import calibration
from steadyplant.families.family import Architecture
from steadyplant.identification.diagnosis import findings, inputs
from steadyplant.identification.diagnosis.evidence import Evidence
from steadyplant.identification.rehearsal import inherited
from steadyplant.identification.result import Result
from steadyplant.identification.selection import beats
from steadyplant.identification.states import FreeRuns
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Feedback, Fitness, ModelScores, Peers

_GRAVEST_FIRST = ("unfit", "doubtful", "fit")
_CLOSE = 12
"""A candidate is a peer if its validation error is within this many ties of the chosen one's."""
_MOST_RIVALS = 3


@np.errstate(all="ignore")
def judge(model: ModelCore, result: Result) -> ModelCore:
    """The model with its verdict and k-step scores, and with what its gains and predictions will need."""
    problem, better = result.problem, beats(result.chosen, result.process)
    entry, peers = result.preliminaries.process, _peers(result) if better else []
    fit = entry.fit
    if result.chosen is not result.process:
        runs, scale = (
            FreeRuns(model.definition, model.weights),
            model.definition.scaling(model.definition.outputs)[1],
        )
        residuals = [((r.outputs - runs.over(r)) / scale).clip(-1e3, 1e3) for r in problem.parts.records]
        fit = entry.under(residuals)
    posteriors = [entry.posterior(fit if better else None)]
    posteriors += inherited(problem.parent, problem.parts.records) if problem.parent else []
    evidence = Evidence(model, result, entry.noise(fit))
    extras = to_extras(
        posteriors, [weights for _, weights in peers], better or result.chosen is result.process
    )
    kind = "folds" if len(result.chosen.best) > 1 else "candidates"
    update: dict[str, object] = {"scores": _scores(model.report.scores, evidence)}
    update["peers"] = Peers(kind=kind, architectures=[own for own, _ in peers]) if peers else None
    extras |= calibration.to_extras(evidence.correctors)
    model = replace(model, report=model.report.model_copy(update=update), extras=extras)
    return replace(
        model, report=model.report.model_copy(update={"fitness": _fitness(model, result, evidence)})
    )


def _peers(result: Result) -> list[tuple[Architecture, Weights]]:
    """Other fits of the same log: the folds, or else the candidates that came close."""
    chosen, close = result.chosen, result.chosen.error * (1 + _CLOSE * result.preliminaries.study.tie)
    rivals = [t for t in result.trials if t not in (chosen, result.process) and t.error <= close]
    rivals = sorted(rivals, key=lambda trial: trial.error)[: 0 if chosen.best[1:] else _MOST_RIVALS]
    return [(own.architecture, own.weights) for trial in (chosen, *rivals) for own in trial.best]


def _fitness(model: ModelCore, result: Result, evidence: Evidence) -> Fitness:
    definition, spec, loops = model.definition, result.problem.spec, result.preliminaries.loops
    uncertainty, names = Uncertainty.of(model), definition.inputs
    assert uncertainty is not None
    assurance = Assurance(uncertainty) if uncertainty.point.settles else None
    logged = np.concatenate([record.inputs for record in result.problem.parts.records])
    groups, monotonous = inputs.together(logged), inputs.monotonous(logged)
    seen = np.isin(
        np.arange(len(names)), np.concatenate([e.inputs for e in result.preliminaries.process.fit.estimates])
    )
    still = inputs.at_one_level(logged) | (inputs.jitters(logged) & ~seen)
    signs = check_signs(model, logged, spec.gain_signs)
    outdone = beats(result.process, result.chosen)
    found = [
        *findings.of_feedback(result),
        *findings.of_stability(result, assurance is not None),
        *findings.of_inputs(names, groups, still, monotonous),
        *(findings.of_accuracy(assurance, spec.horizon is not None, outdone) if assurance else ()),
        *(findings.of_directions(assurance) if assurance else ()),
        *findings.of_prediction(spec.horizon, evidence.k_step, evidence.test_k_step),
        *findings.of_signs(signs),
    ]
    errors = (
        assurance.output_errors(findings.CONFIDENCE)
        if assurance
        else np.full(len(definition.outputs), np.nan)
    )
    found.append(findings.Finding("fit", _summary(model, result, errors.max())))
    found.sort(key=lambda finding: _GRAVEST_FIRST.index(finding.verdict))
    found = [*findings.of_time(result), *found]
    excitation = {names[j]: float(loops.excitation[j]) for j in np.flatnonzero(loops.closed)}
    return Fitness(
        verdict=min((finding.verdict for finding in found), key=_GRAVEST_FIRST.index),
        reasons=[finding.reason for finding in found],
        step_error={
            n: float(e) if e < 1e6 else None for n, e in zip(definition.outputs, errors, strict=True)
        },
        horizon=spec.horizon,
        baselines=result.baselines,
        feedback=Feedback(inputs=list(excitation), excitation=excitation) if excitation else None,
        inputs_together=[[names[j] for j in group.inputs] for group in groups],
        inputs_still=[names[j] for j in np.flatnonzero(still)],
        gain_signs=signs,
    )


def _summary(model: ModelCore, result: Result, error: float) -> str:
    scores, baselines = model.report.scores.validation, result.baselines
    fits = (scores and scores.fit, baselines.mean, baselines.persistence, baselines.linear)
    own, mean, persistence, linear = ("undefined" if fit is None else f"{fit:.1f}" for fit in fits)
    confidence = f"with {100 * findings.CONFIDENCE:.0f} % confidence"
    sure = f"Its step responses are within {max(100 * error, 1):.0f} % of the plant's, {confidence}. "
    return (
        f"{sure if error <= findings.GOOD_ENOUGH else ''}On held-out rows, disturbances and all, its free "
        "run "
        f"scores FIT {own}, against {mean} for the training mean, {persistence} for holding the last value "
        "and "
        f"{linear} for a least-squares linear model."
    )


def _scores(scores: ModelScores, evidence: Evidence) -> ModelScores:
    parts = {"validation": (scores.validation, evidence.k_step), "test": (scores.test, evidence.test_k_step)}
    return scores.model_copy(
        update={
            name: own.model_copy(update={"k_step": k_step}) for name, (own, k_step) in parts.items() if own
        }
    )
