import csv
import json
import os
import sys
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from steadyplant.errors import InputError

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
    spec: Annotated[str, typer.Option(metavar="JSON", help="Further fields of POST /v1/models.")] = "{}",
    url: Annotated[
        str | None, typer.Option(help="A service to use.  [default: STEADYPLANT_URL, else a temporary one]")
    ] = None,
) -> None:
    """From a log to a certified model file and its HTML report.

    The exit code is 1 if the model lacks the certificate that was asked for. Both files are still written.
    """
    from steadyplant.client import connect
    from steadyplant_cli.summary import console, show_certificate, show_dataset, show_model

    fields = _fields(spec, architecture={"family": family}, training={"max_seconds": max_seconds})
    options = {"sample_time": sample_time} | _options(read or [])
    file, report = _destinations(out, logs)
    with connect(url) as client:
        dataset = client.upload(*logs, **options)
        show_dataset(dataset)
        model = client.train(dataset, _names(inputs), _names(outputs), **fields)
        client.download(model, file)
        certificate = client.certificate(model)
        show_model(model)
        show_certificate(certificate)
        client.download(model, report, "report")
    console.print(f"Wrote {file} and {report}", soft_wrap=True)
    asked = model.training.get("stability", "delta_iss")
    if asked != "none" and not getattr(certificate, asked).certified:
        sys.exit("The model is NOT certified. Try another --family, or a narrower input_range in --spec.")


def _names(lists: list[str]) -> list[str]:
    rows = csv.reader((" ".join(text.splitlines()) for text in lists), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _options(pairs: list[str]) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--read {pair} has no value. Write it as in `--read date_order=dmy`.")
        options.setdefault(name.strip().replace("-", "_"), []).append(value)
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
    if taken := fields.keys() & {"dataset", "dataset_id", "inputs", "outputs"}:
        raise InputError(f"--spec has {min(taken)!r}, which the command line gives. Leave it out.")
    return fields


def _destinations(out: Path | None, logs: list[Path]) -> tuple[Path, Path]:
    """Checked before training, whose result a temporary service would take with it."""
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
