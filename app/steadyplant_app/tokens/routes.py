from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from steadyplant_app.http.access import authorise, keep_token
from steadyplant_app.http.routing import PUBLIC, api_router

router = api_router("tokens", prefix="")


@router.get("/sign-in/link", openapi_extra=PUBLIC, include_in_schema=False)
async def sign_in_by_link(request: Request, token: str) -> Response:
    """The link that the service prints. It leads on at once, so the token leaves the address bar."""
    await authorise(request, "read", token or "none")
    response = RedirectResponse("/", 303)
    keep_token(request, response, token)
    return response
