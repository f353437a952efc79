"""Running the API on uvicorn."""

import gc
import socket
import sys

import uvicorn

from steadyplant import engine, estimation
from steadyplant_app.http.access import accept_until_exit
from steadyplant_app.http.accounts import accounts_are_told
from steadyplant_app.journal import note
from steadyplant_app.main import create_app
from steadyplant_app.settings import settings
from steadyplant_app.tokens.queries import all_tokens, new_secret


def run_api(listener: socket.socket) -> None:
    """Answer requests until SIGINT or SIGTERM."""
    app = create_app()
    note("loading the kernels; the first start after installing compiles them, which takes a while")
    engine.warm_up()
    estimation.warm_up()
    # What is loaded by now lives for ever. Collections that skip it do not stall a control loop.
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=5
    )
    note("listening", url=_url(settings().host))
    if secret := settings().own_token:
        accept_until_exit(secret)
    elif settings().sign_in_link or not (accounts_are_told() or all_tokens()):
        _print_sign_in_link()
    uvicorn.Server(config).run([listener])


def _print_sign_in_link() -> None:
    secret = new_secret()
    accept_until_exit(secret)
    host = "127.0.0.1" if settings().host in ("0.0.0.0", "::") else settings().host
    print(
        f"Sign in at {_url(host)}/sign-in/link?token={secret}\n"
        "Programs send the same token, from STEADYPLANT_TOKEN. It is valid until the service stops.",
        file=sys.stderr,
    )


def _url(host: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{settings().port}"
