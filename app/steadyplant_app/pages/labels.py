"""What the forms call the API's options and their values. Any other is called by its name, with spaces."""

from steadyplant.plots.wording import words

_OPTIONS = {
    # Reading a log
    "sample_time": "Sample time (s)",
    "timezone": "Time zone",
    "repeated": "Repeated stamps",
    "decimal": "Decimal mark",
    "skip_damaged": "Skip damaged lines",
    "good_quality": "Good quality codes",
    "stuck": "Stuck sensors",
    # Training
    "use": "Use only",
    "keep": "Keep findings",
    "max_gap": "Longest gap (samples)",
    "stability": "Certificate",
    "condition": "Stability condition",
    "input_range": "Range to certify",
    "feedthrough": "Inputs act at once",
    "delay": "Dead time (samples)",
    "integrating": "Is a level",
    "gain_signs": "Known signs",
    "feedback": "Logged in closed loop",
    "analyser_delay": "Analyser delay (samples)",
    "validation_dataset_id": "Log for validation",
    "test_dataset_id": "Log for testing",
    "units": "Units in each layer",
    "max_seconds": "Time limit (s)",
    "split.by": "Split by",
    "split.test": "Share for testing",
    "split.validation": "Share for validation",
    "training.steps": "Training steps",
    # Verification
    "dataset_id": "Log",
    "safe_set": "Safe limits",
    "signal.kind": "Kind of input",
    "signal.range": "Range",
    "signal.hold": "Hold (samples)",
    "signal.period": "Periods (samples)",
    "signal.rate": "Ramp per sample",
    "perturbation": "Largest error",
    "perturbation_hold": "Hold of an error (samples)",
    "epsilon": "Chance allowed",
    "beta": "Risk of a wrong bound",
    "template": "Shape of the bounds",
    "mismatch_id": "Model error",
    # Control
    "verification_id": "Model error",
    "horizon": "Horizon (samples)",
    "tail": "Tail (samples)",
    "input_limits": "Limits",
    "output_limits": "Limits",
    "rate_limits": "Largest move",
    "move_weights": "Move weight",
    "output_weights": "Weight",
    "disturbances": "Measured disturbance",
    "time_limit": "Solver's time limit (s)",
    "steps": "Length (samples)",
    "reference": "Set point or zone",
    "offsets": "Unmeasured load",
    "noise": "Noise (s.d.)",
    "start": "Start",
    "preview": "Sees changes coming",
    "plant_model_id": "Plant",
    "ranks": "Priority",
    "derivative": "With derivative action",
    "input_targets": "Target",
    "costs": "Cost per unit",
    "error_bounds": "Largest error",
    "delays": "Extra dead time (samples)",
    "draws": "Uncertain plants",
    "baseline": "Compare with PI",
    # Plant tests
    "hold": "Least hold (samples)",
    "rate": "Largest move",
    "samples": "Length (samples)",
    "grade": "Grade to reach",
    "under_control": "Under a running controller",
    "settling_time": "Settling time (s)",
    "dead_time": "Dead time (s)",
}

_VALUES = {
    "auto": "Automatic",
    "delta_iss": "Incrementally stable",
    "iss": "Bounded only",
    "reachable_set": "Safe limits",
    "robustness": "Input errors",
    "mismatch": "Model error",
    "integrating": "Stable, with levels",
    "dmy": "Day, month, year",
    "mdy": "Month, day, year",
    "ymd": "Year, month, day",
    "us": "\N{MICRO SIGN}s",
    **{unit: unit for unit in ("ns", "ms", "s", "min", "h", "d", "A", "B", "C")},
}

HINTS = {
    "stability": "By default incrementally stable, which control needs.",
    "delay": "Those that you leave empty are found from the log.",
    "input_range": "",
    "beta": "The confidence is 1 minus this.",
    "scenarios": "By default as many as the chance allowed needs.",
    "initial_state": "",
    "output_limits": "An end that is left empty is no limit.",
    "output_weights": "How much its error counts against the others'. By default 1.",
    "move_weights": "Larger is calmer and more robust. By default from the speed.",
    "ranks": "Of its limits: those with 2 give way, wholly, before those with 1.",
}
"""In place of descriptions that speak the API's language."""

SIGNALS_OF = {
    **dict.fromkeys(["input_range", "delay", "rate", "operating_point", "step", "amplitude"], "inputs"),
    **dict.fromkeys(["logged_as", "analyser_delay", "center", "semi_axes"], "outputs"),
    "initial": "levels",
}
"""For an option with a value for each signal, which signals those are."""


def option_label(*path: str) -> str:
    return _OPTIONS.get(".".join(path)) or _OPTIONS.get(path[-1]) or words(path[-1])


def setting_label(setting: str) -> str:
    """Of `option` or `option=value`."""
    option, _, value = setting.partition("=")
    return option_label(option) + (f": {_VALUES.get(value, value)}" if value not in ("", "true") else "")


def value_label(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return _VALUES.get(str(value)) or words(str(value))
