"""A model and its certificate, in a few lines on the terminal."""

from rich.console import Console
from rich.table import Table

from steadyplant.client import Certificate, Dataset, Model

console = Console(highlight=False, markup=False, emoji=False)


def show_dataset(dataset: Dataset) -> None:
    pace = "" if dataset.sample_time is None else f", one every {dataset.sample_time:g} s"
    console.print(f"{dataset.rows:,} rows of {len(dataset.columns)} columns{pace}")
    for note in dataset.notes:
        console.print(note, style="dim")


def show_model(model: Model) -> None:
    rows = [("Family", model.family)]
    part = "test" if model.scores.test else "validation"
    if scores := getattr(model.scores, part):
        fits = (f"{name} {s.fit:.1f} %" for name, s in scores.outputs.items() if s.fit is not None)
        rows.append((f"FIT on {part} rows", ", ".join(fits)))
    rows.append(("Fitness for use", model.fitness.verdict))
    _table(rows + [("", reason) for reason in model.fitness.reasons])


def show_certificate(certificate: Certificate) -> None:
    claim = certificate.delta_iss
    rows = [
        (name, f"certified, by {one.condition}" if one.certified else f"NOT certified. {one.reason}")
        for name, one in (("Incremental ISS", claim), ("ISS", certificate.iss))
    ]
    if certificate.iss.certified:
        ranges = (f"{name} {low:g} to {high:g}" for name, (low, high) in certificate.input_range.items())
        rows.append(("For inputs", "any" if certificate.any_input else ", ".join(ranges)))
    if claim.gain:
        rows.append(("Rate", f"{claim.rate:.9g} a sample, with overshoot {claim.overshoot:.3g}"))
        rows.append(("Forgets its start", f"within {claim.settling_time:,.6g} s"))
        for output, gains in claim.gain.items():
            rows.append((f"Gain bound of {output}", ", ".join(f"{g:.3g} from {u}" for u, g in gains.items())))
    _table([*rows, ("Model", f"sha256 {certificate.model_sha256[:16]}")])


def _table(rows: list[tuple[str, str]]) -> None:
    table = Table(show_header=False, box=None, pad_edge=False)
    table.add_column(min_width=22, style="bold")
    for row in rows:
        table.add_row(*row)
    console.print(table)
