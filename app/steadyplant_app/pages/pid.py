"""PID settings, and their certificates."""

from fastapi import Request, Response

from steadyplant_app.models.queries import models
from steadyplant_app.pages.model_forms import ask, model_form
from steadyplant_app.pages.names import next_name
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router
from steadyplant_app.pid.routes import PidRequest, get_pid_loops
from steadyplant_app.pid.tables import PidRow

router = page_router()


@router.get("/models/{model_id}/pid")
def tune_page(request: Request, model_id: str, like: str | None = None) -> Response:
    """`like` is the PID loops whose settings are filled in."""
    loops = {loop.output: loop.model_dump() for loop in get_pid_loops(like).loops} if like else {}
    form = model_form(PidRequest, model_id, {"name": next_name(PidRow, "PID", PidRow.model_id == model_id)})
    return ask(request, "control/tune.html", model_id, form, loops=loops)


@router.get("/pid_loops/{pid_id}")
def pid_page(request: Request, pid_id: str) -> Response:
    pid = get_pid_loops(pid_id)
    return render(request, "control/pid.html", pid=pid, model=models.get(pid.model_id))
