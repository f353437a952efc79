"""Templates, and the headers that keep a page to its own server."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from steadyplant.report.templating import environment
from steadyplant.report.templating import message as as_code
from steadyplant_app.pages.forms import hinted, typed
from steadyplant_app.pages.labels import option_label, setting_label, value_label
from steadyplant_app.pages.names import link

STATIC = Path(__file__).parent / "static"

# Plotly styles its own elements, so inline styles are allowed. Inline scripts are not.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


_REMEDY = re.compile(r"((?:\bno )?`[^`]*`(?:(?:,| and) (?:no `[^`]*`|`[^`=]*=[^`]*`))*)")
"""Options that go together, such as "`a=b` and no `c`"."""


@pass_context
def message(context: Context, text: str) -> Markup:
    """A message of the library, with the options in backticks as links to the form that has them.

    The page's `remedies` has the address of that form for each option, ending in `?` or `&`. It is empty
    for the form at hand.
    """
    remedies = context.get("remedies", {})

    def linked(remedy: str) -> Markup:
        settings = [f"{name}=" if no else name for no, name in re.findall(r"(no )?`([^`]*)`", remedy)]
        option = settings[0].partition("=")[0]
        if option not in remedies:
            return as_code(remedy)
        query = urlencode({"set": settings}, doseq=True) if remedies[option] else ""
        words = re.sub(r"`([^`]*)`", lambda found: setting_label(found[1]), remedy)
        return Markup('<a class="option" href="{}#{}">{}</a>').format(remedies[option] + query, option, words)

    return Markup().join(linked(piece) if k % 2 else piece for k, piece in enumerate(_REMEDY.split(text)))


templates = environment("steadyplant_app.pages")
templates.globals["link"] = link
templates.filters |= {f.__name__: f for f in (message, hinted, typed, option_label, value_label)}


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    access = request.scope.get("state", {})
    page = templates.get_template(template).render(
        path=request.url.path,
        query={key: value for key, value in request.query_params.items() if key != "page"},
        may_write=access.get("scope") == "full",
        signed_in=access.get("token_id") is not None,
        standalone=False,
        **context,
    )
    return HTMLResponse(page, status, {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"})
