"""Running the API on uvicorn."""

import gc
import socket

import uvicorn

from steadyplant import engine
from steadyplant import estimation as prediction
from steadyplant_app.errors import SetupError
from steadyplant_app.http.access import is_private
from steadyplant_app.jobs.broker import celery_app
from steadyplant_app.journal import note
from steadyplant_app.main import create_app
from steadyplant_app.settings import settings
from steadyplant_app.tokens.queries import all_tokens


def listen() -> socket.socket:
    """Take the port, unless that would open the service to others without a token."""
    host, port = settings().host, settings().port
    if not is_private() and all(token.revoked_at for token in all_tokens()):
        raise SetupError(
            "Other machines could reach this service, and it has no token. "
            "Make one with `steadyplant token create NAME`, then start it again."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(f"Cannot listen: {error.strerror}. Choose another --port or --host.") from None


def run_api(listener: socket.socket) -> None:
    """Answer requests until SIGINT or SIGTERM."""
    app = create_app()
    note("loading the kernels; the first start after installing compiles them, which takes a while")
    engine.warm_up()
    prediction.warm_up()
    celery_app()  # Refuses a bad broker URL now rather than at the first job.
    # What is loaded by now lives for ever. Collections that skip it do not stall a control loop.
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=5
    )
    host = settings().host
    note("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{settings().port}")
    uvicorn.Server(config).run([listener])
