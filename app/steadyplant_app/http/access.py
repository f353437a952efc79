"""Who may call a route."""

from fastapi import HTTPException, Request, Response

from steadyplant.base.hosts import is_loopback
from steadyplant_app.http.accounts import is_own_account
from steadyplant_app.settings import settings
from steadyplant_app.store.cache import Cache
from steadyplant_app.tokens.queries import all_tokens, digest
from steadyplant_app.tokens.tables import TokenRow

COOKIE = "steadyplant_token"
"""Where a browser keeps its token. The check of the Origin keeps other sites from using it."""

_unstored: list[TokenRow] = []
_tokens = Cache(lambda _: {token.sha256: token for token in (*all_tokens(), *_unstored)})


def accept_until_exit(secret: str) -> None:
    """Take this as a full token, which the store does not hold. Every request then needs a token."""
    _unstored.append(TokenRow(id="own", scope="full", sha256=digest(secret)))


async def authorise(request: Request, needs: str, secret: str | None = None) -> None:
    """Let the request in if its token, or else `secret`, has the scope; note both in `request.state`.

    A private service needs none from its own account until the first is made. Revoking it does not undo that.
    """
    tokens = await _tokens.aget("all")
    state = request.scope.setdefault("state", {})
    if not tokens and settings().is_private and _from_own_account(request):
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


def keep_token(request: Request, response: Response, secret: str) -> None:
    """Sign a browser in. A proxy that ends TLS leaves its trace only in the headers."""
    schemes = (
        request.url.scheme,
        request.headers.get("x-forwarded-proto", ""),
        request.headers.get("origin", ""),
    )
    secure = any(scheme.lower().startswith("https") for scheme in schemes)
    response.set_cookie(COOKIE, secret, httponly=True, samesite="lax", secure=secure)


def _from_own_account(request: Request) -> bool:
    # A proxy may call for anyone, and uvicorn takes the client's address from this header.
    if "x-forwarded-for" in request.headers:
        return False
    client, server = request.scope["client"], request.scope["server"]
    return client is not None and is_loopback(server[0]) and is_own_account(client, server)
