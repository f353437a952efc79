"""The port. It is taken before anything heavy is loaded, so that a refusal comes at once."""

import socket

from steadyplant_app.errors import SetupError
from steadyplant_app.settings import settings
from steadyplant_app.tokens.queries import all_tokens


def listen() -> socket.socket:
    """Take the port, unless that would open the service to others without a token."""
    host, port = settings().host, settings().port
    own_token = settings().sign_in_link or settings().own_token
    if not (settings().is_private or own_token) and all(token.revoked_at for token in all_tokens()):
        raise SetupError(
            "Other machines could reach this service, and it has no token. "
            "Make one with `steadyplant token create NAME`, then start it again."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(f"Cannot listen: {error.strerror}. Choose another --port or --host.") from None
