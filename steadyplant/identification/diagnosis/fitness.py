"""The fitness verdict: the gravest of what the rules find."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from steadyplant.analysis.signs import check_signs
from steadyplant.analysis.steady import peers_as_extras
from steadyplant.estimation.calibration import to_extras
from steadyplant.identification.diagnosis import findings, inputs
from steadyplant.identification.diagnosis.evidence import Evidence
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Feedback, Fitness, ModelScores, Peers

if TYPE_CHECKING:
    from steadyplant.identification.result import Result

_GRAVEST_FIRST = ("unfit", "doubtful", "fit")
_TRIED_ROWS = 3000


@np.errstate(all="ignore")
def judge(model: ModelCore, result: "Result") -> ModelCore:
    """The model with its verdict and k-step scores, and with what its gains and predictions will need."""
    evidence = Evidence(model, result)
    peers = Peers(
        kind="folds" if len(evidence.parts.folds) > 1 else "candidates",
        architectures=[trial.learner.definition.architecture for trial, _ in evidence.peers],
    )
    update = {"fitness": _fitness(evidence), "scores": _scores(evidence), "peers": peers}
    extras = to_extras(evidence.correctors) | peers_as_extras([weights for _, weights in evidence.peers])
    return replace(model, report=model.report.model_copy(update=update), extras=model.extras | extras)


def _fitness(evidence: Evidence) -> Fitness:
    names, loops = evidence.definition.inputs, evidence.loops
    groups, still = inputs.together(evidence.inputs), _still_inputs(evidence)
    signs = check_signs(
        evidence.definition, evidence.at_rest.simulator, evidence.inputs, evidence.spec.gain_signs
    )
    found = [
        *findings.of_feedback(evidence),
        *findings.of_settling(evidence),
        *findings.of_accuracy(evidence),
        *findings.of_inputs(names, groups, still),
        *findings.of_spread(evidence),
        *findings.of_signs(signs),
        findings.Finding("fit", _summary(evidence)),
    ]
    found.sort(key=lambda finding: _GRAVEST_FIRST.index(finding.verdict))
    excitation = {names[j]: float(loops.excitation[j]) for j in np.flatnonzero(loops.closed)}
    return Fitness(
        verdict=found[0].verdict,
        reasons=[finding.reason for finding in found],
        horizon=evidence.spec.horizon,
        baselines=evidence.errors.baselines(),
        feedback=Feedback(inputs=list(excitation), excitation=excitation) if excitation else None,
        inputs_together=[[names[j] for j in group.inputs] for group in groups],
        inputs_still=still,
        gain_signs=signs,
    )


def _summary(evidence: Evidence) -> str:
    scores, baselines = evidence.model.report.scores.validation, evidence.errors.baselines()
    fits = (scores and scores.fit, baselines.mean, baselines.persistence, baselines.linear)
    own, mean, persistence, linear = ("undefined" if fit is None else f"{fit:.1f}" for fit in fits)
    return (
        f"On held-out rows its free run scores FIT {own}, against {mean} for the training mean, "
        f"{persistence} for holding the last value and {linear} for a least-squares linear model."
    )


def _scores(evidence: Evidence) -> ModelScores:
    scores = evidence.model.report.scores
    parts = {"validation": (scores.validation, evidence.k_step), "test": (scores.test, evidence.test_k_step)}
    return scores.model_copy(
        update={
            name: own.model_copy(update={"k_step": k_step}) for name, (own, k_step) in parts.items() if own
        }
    )


def _still_inputs(evidence: Evidence) -> list[str]:
    """Those at one level, and those that only jitter, unless the outputs visibly follow even that."""
    still, model = inputs.at_one_level(evidence.inputs), evidence.model
    scale = model.definition.scaling(model.definition.outputs)[1]
    logged = max(evidence.parts.records, key=len).inputs[:_TRIED_ROWS]
    for j in np.flatnonzero(inputs.jitters(evidence.inputs) & ~still):
        held = logged.copy()
        held[:, j] = logged[:, j].mean()
        start = model.rest(held[0])
        effect = model.simulator.run(logged, start).outputs - model.simulator.run(held, start).outputs
        still[j] = not (effect.std(axis=0) / scale > 0.2 * evidence.errors.model + 1e-3).any()
    return [name for name, is_still in zip(model.definition.inputs, still, strict=True) if is_still]
