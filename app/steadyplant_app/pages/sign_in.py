"""Signing in keeps an API token in a cookie that scripts cannot read."""

import re
from urllib.parse import parse_qs

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from steadyplant_app.http.access import COOKIE, authorise, keep_token
from steadyplant_app.http.routing import PUBLIC
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router

router = page_router()

_OWN_PAGE = re.compile(r"/([a-z][\w/-]*)?(\?[\w=&]*)?", re.ASCII)
_LONGEST_FORM = 4096


@router.get("/sign-in", openapi_extra=PUBLIC)
def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in.html", refusal=None)


@router.post("/sign-in", openapi_extra=PUBLIC)
async def sign_in(request: Request, next: str = "/") -> Response:
    # Anyone may post here, so no more is read than a token takes.
    small = int(request.headers.get("content-length", _LONGEST_FORM)) < _LONGEST_FORM
    form = parse_qs((await request.body()).decode(errors="replace")) if small else {}
    token = form.get("token", [""])[0].strip() or "none"
    try:
        await authorise(request, "read", token)
    except HTTPException:
        return render(request, "sign_in.html", 401, refusal="This token is unknown or was revoked.")
    response = RedirectResponse(next if _OWN_PAGE.fullmatch(next) else "/", 303)
    keep_token(request, response, token)
    return response


@router.post("/sign-out", openapi_extra=PUBLIC)
def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response
