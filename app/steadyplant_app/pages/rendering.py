"""Templates, their assets, and the headers that keep a page to its own server."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import steadyplant
from steadyplant.plots import wording
from steadyplant.plots.chart import as_json

STATIC = Path(__file__).parent / "static"

# Plotly styles its own elements, so inline styles are allowed. Inline scripts are not.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

templates = Environment(
    loader=PackageLoader("steadyplant_app.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals["version"] = steadyplant.__version__
templates.filters["chart_json"] = lambda chart: Markup(as_json(chart))
templates.filters |= {function.__name__: function for function in wording.FILTERS}


def plotly_script() -> Path:
    """As packaged by Plotly, found without importing it."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    access = request.scope.get("state", {})
    page = templates.get_template(template).render(
        path=request.url.path,
        may_write=access.get("scope") == "full",
        signed_in=access.get("token_id") is not None,
        **context,
    )
    return HTMLResponse(page, status, {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"})
