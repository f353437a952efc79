"""The report as one file, which needs no server and can load nothing."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256

from markupsafe import Markup

from steadyplant.control.design import Design
from steadyplant.models.core import ModelCore
from steadyplant.models.loops import PidCertificate
from steadyplant.plots.fit import Comparison
from steadyplant.report.contents import Sections, Tried, Verified
from steadyplant.report.templating import STATIC, environment, plotly_script

_templates = environment()


def html(
    model: ModelCore,
    comparison: Comparison | None = None,
    name: str | None = None,
    *,
    verifications: Sequence[Verified] = (),
    controllers: Sequence[tuple[str, Design]] = (),
    trials: Sequence[Tried] = (),
    pids: Sequence[tuple[str, PidCertificate]] = (),
    origin: Mapping[str, str] | None = None,
) -> str:
    """`controllers` and `pids` come with their names. `origin` adds lines to "Where it comes from"."""
    scripts = [path.read_text("utf-8") for path in (plotly_script(), STATIC / "charts.js")]
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return _templates.get_template("report.html").render(
        policy=f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {allowed}",
        style=Markup((STATIC / "style.css").read_text("utf-8")),
        scripts=map(Markup, scripts),
        written=datetime.now(UTC),
        name=name,
        verifications=verifications,
        controllers=controllers,
        trials=trials,
        pids=[*pids, *(("PID loops", pid) for pid in model.certificate.pid)],
        origin=origin or {},
        **vars(Sections.of(model, comparison)),
    )
