"""A model's page as one file, which needs no server and can load nothing."""

from base64 import b64encode
from hashlib import sha256

from markupsafe import Markup

from steadyplant_app.pages.dossier import dossier
from steadyplant_app.pages.rendering import STATIC, plotly_script, templates
from steadyplant_app.store.columns import now


def model_report(model_id: str) -> str:
    facts = vars(dossier(model_id, in_full=10))
    scripts = [path.read_text("utf-8") for path in (plotly_script(), STATIC / "charts.js")]
    hashes = " ".join(
        f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" for script in scripts
    )
    return templates.get_template("report.html").render(
        policy=f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {hashes}",
        style=Markup((STATIC / "style.css").read_text("utf-8")),
        scripts=map(Markup, scripts),
        written=now(),
        **facts,
    )
