import csv
import gc
import json
import os
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import steadyplant
from steadyplant.errors import InputError

if TYPE_CHECKING:
    from steadyplant.model import Model

Fields = dict[str, Any]

_NAMES = 'Column names with commas between. Put one that has a comma in "quotes".'
_EXAMPLE = '{"training": {"seed": 1}}'
_MODEL, _REPORT = ".safetensors", ".html"


def command(
    logs: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="One for each experiment.")],
    inputs: Annotated[list[str], typer.Option(help=_NAMES, metavar="NAMES")],
    outputs: Annotated[list[str], typer.Option(help="Likewise.", metavar="NAMES")],
    out: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="The model file; its report goes beside it.  [default: after the log]"
        ),
    ] = None,
    family: Annotated[str | None, typer.Option(help="Such as linear, ssm or gru.  [default: auto]")] = None,
    max_seconds: Annotated[float | None, typer.Option(help="Fit the training into this time.")] = None,
    sample_time: Annotated[
        float | None, typer.Option(help="Seconds between rows, if no stamps say it.")
    ] = None,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION=VALUE", help="For the reader: `--read date_order=dmy`."),
    ] = None,
    spec: Annotated[str, typer.Option(metavar="JSON", help="Further keywords of steadyplant.fit.")] = "{}",
    url: Annotated[
        str | None,
        typer.Option(envvar="STEADYPLANT_URL", help="A service to train on, in place of this process."),
    ] = None,
) -> None:
    """From a log to a certified model file and its HTML report.

    The exit code is 1 if the model is unfit, or lacks the certificate that was asked for. Both files
    are still written.
    """
    from steadyplant_cli.summary import show

    fields = _fields(spec, architecture={"family": family}, training={"max_seconds": max_seconds})
    fields |= {"inputs": _names(inputs), "outputs": _names(outputs)}
    options = {"sample_time": sample_time} | _options(read or [])
    file, report = _destinations(out, logs)
    if url:
        model = _fit_on_service(url, logs, options, fields, file, report)
    else:
        model = _fit_here(logs, options, fields, file, report)
    for part in (model, model.certificate, f"Wrote {file} and {report}"):
        show(f"\n{part}")
    if model.fitness.verdict == "unfit":
        sys.exit("The model is UNFIT, for the reasons above. Do not use it.")
    asked = model.report.training.get("stability", "delta_iss")
    if asked != "none" and not getattr(model.certificate.of_rates, asked).certified:
        sys.exit("The model is NOT certified. Try another --family, or a narrower input_range in --spec.")


def _fit_here(logs: list[Path], options: Fields, fields: Fields, file: Path, report: Path) -> "Model":
    from steadyplant.base.keywords import spec_of
    from steadyplant.logs import ReadOptions, as_log
    from steadyplant_cli.summary import show_log

    log = as_log(logs, spec_of(ReadOptions, options))
    show_log(log.summary.rows, len(log.summary.columns), log.summary.sample_time, log.summary.notes)
    name = fields.pop("name", None)
    model = steadyplant.fit(log, read=options, **fields)
    # What is loaded by now lives to the end. Searching it for cycles would add a third of a second there.
    gc.freeze()
    model.save(file)
    model.to_html(report, name=name or file.stem)
    return model


def _fit_on_service(
    url: str, logs: list[Path], options: Fields, fields: Fields, file: Path, report: Path
) -> "Model":
    from steadyplant.client import Client
    from steadyplant_cli.summary import show_log

    with Client(url) as client:
        dataset = client.upload(*logs, **options)
        show_log(dataset.rows, len(dataset.columns), dataset.sample_time, dataset.notes)
        stored = client.fit(dataset, read=options, **fields)
        client.download(stored, file)
        client.download(stored, report, "report")
    return steadyplant.load(file)


def _names(lists: list[str]) -> list[str]:
    rows = csv.reader((" ".join(text.splitlines()) for text in lists), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _options(pairs: list[str]) -> Fields:
    """An option that takes a list is repeated."""
    from steadyplant.logs import ReadOptions

    lists = {name for name, field in ReadOptions.model_fields.items() if field.default == []}
    options: Fields = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--read {pair} has no value. Write it as in `--read date_order=dmy`.")
        name = name.strip().replace("-", "_")
        options[name] = [*options.get(name, []), value] if name in lists else value
    return options


def _fields(spec: str, **shortcuts: dict[str, Any]) -> dict[str, Any]:
    """The spec, with the options that were given put over it."""
    try:
        fields = {**json.loads(spec)}
        for part, entries in shortcuts.items():
            if given := {name: value for name, value in entries.items() if value is not None}:
                fields[part] = {**fields.get(part, {}), **given}
    except (ValueError, TypeError) as error:
        raise InputError(
            f"--spec is not a spec in JSON ({error}). Write it as in --spec '{_EXAMPLE}'."
        ) from None
    if taken := fields.keys() & {"data", "dataset", "dataset_id", "inputs", "outputs", "read"}:
        raise InputError(f"--spec has {min(taken)!r}, which the command line gives. Leave it out.")
    return fields


def _destinations(out: Path | None, logs: list[Path]) -> tuple[Path, Path]:
    """Checked before training, whose result would otherwise be lost."""
    if out is None:
        stems = (logs[0].stem + (f"-{number}" if number > 1 else "") for number in count(1))
        stem = next(s for s in stems if not (Path(s + _MODEL).exists() or Path(s + _REPORT).exists()))
        out = Path(stem + _MODEL)
    report = out.with_suffix(_REPORT)
    if out == report or any(path.exists() and path.samefile(log) for path in (out, report) for log in logs):
        raise InputError(
            f"--out {out} would overwrite the report or a log. Name a file that ends in {_MODEL}."
        )
    for path in (out, report):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"Cannot write {path}. Make its folder, or choose another place with --out.")
    return out, report
