"""Who may call a route."""

from functools import lru_cache
from ipaddress import ip_address

from fastapi import HTTPException, Request

from steadyplant_app.settings import settings
from steadyplant_app.store.cache import Cache
from steadyplant_app.tokens.queries import all_tokens, digest

COOKIE = "steadyplant_token"
"""Where a browser keeps its token. The check of the Origin keeps other sites from using it."""

_tokens = Cache(lambda _: {token.sha256: token for token in all_tokens()})


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_private() -> bool:
    """Whether only this machine is meant to reach the service. With a host name, a proxy lets others in."""
    return is_loopback(settings().host) and not settings().allowed_hosts


async def authorise(request: Request, needs: str, secret: str | None = None) -> None:
    """Let the request in if its token, or else `secret`, has the scope; note both in `request.state`.

    A private service is open until its first token is made. Revoking the last one does not open it again.
    """
    tokens = await _tokens.aget("all")
    state = request.scope.setdefault("state", {})
    if not tokens and is_private() and is_loopback(request.scope["server"][0]):
        state.update(token_id=None, scope="full")
        return
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    secret = secret or (bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE))
    token = tokens.get(digest(secret)) if secret else None
    if token is None or token.revoked_at:
        cause = "This token is unknown or was revoked." if secret else "This service needs a token."
        mend = "Make one with `steadyplant token create NAME`, and send `Authorization: Bearer TOKEN`."
        raise HTTPException(401, f"{cause} {mend}", {"WWW-Authenticate": "Bearer"})
    state.update(token_id=token.id, scope=token.scope)
    if needs == "full" and token.scope != "full":
        raise HTTPException(403, "This token may only read and simulate. Use one made with `--scope full`.")
