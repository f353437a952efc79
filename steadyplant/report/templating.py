"""The templates, with their filters and assets."""

from importlib.util import find_spec
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import steadyplant
from steadyplant.plots import wording
from steadyplant.plots.chart import as_json
from steadyplant.report import sentences

STATIC = Path(__file__).parent / "static"


def environment(*packages: str) -> Environment:
    """With the report's templates, and those of these packages."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "steadyplant.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"version": steadyplant.__version__, "sentences": sentences}
    templates.filters |= {function.__name__: function for function in (*wording.FILTERS, message)}
    templates.filters["chart_json"] = lambda chart: Markup(as_json(chart))
    return templates


def message(text: str) -> Markup:
    """The library's messages set options in backticks."""
    pieces = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(piece) if k % 2 else piece for k, piece in pieces)


def plotly_script() -> Path:
    """As packaged by Plotly, found without importing it."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
