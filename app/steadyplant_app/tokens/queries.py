from hashlib import sha256
from secrets import token_urlsafe

from sqlalchemy import select

from steadyplant_app.errors import ConflictError, NotFoundError
from steadyplant_app.store.cache import outlast_caches
from steadyplant_app.store.columns import now
from steadyplant_app.store.database import reading, writing
from steadyplant_app.tokens.tables import TokenRow


def new_secret() -> str:
    return f"sp_{token_urlsafe(32)}"


def digest(secret: str) -> str:
    """A secret of 256 random bits needs no salt and no slow hash."""
    return sha256(secret.encode()).hexdigest()


def all_tokens() -> list[TokenRow]:
    """Revoked ones too."""
    with reading() as db:
        return list(db.scalars(select(TokenRow).order_by(TokenRow.created_at)))


def create_token(name: str, scope: str) -> str:
    """Return the secret, which is kept nowhere."""
    secret = new_secret()
    with writing() as db:
        if db.scalar(select(TokenRow).filter_by(name=name, revoked_at=None)):
            raise ConflictError(f"There is a token named {name!r}. Revoke it, or choose another name.")
        db.add(TokenRow(name=name, scope=scope, sha256=digest(secret)))
    outlast_caches()
    return secret


def revoke_token(name: str) -> None:
    """Once this returns, no process accepts the token."""
    with writing() as db:
        tokens = db.scalars(select(TokenRow).filter_by(name=name, revoked_at=None)).all()
        if not tokens:
            raise NotFoundError(f"No valid token is named {name!r}. See `steadyplant token list`.")
        for token in tokens:
            token.revoked_at = now()
    outlast_caches()
