from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from steadyplant_app.store.tables import Listed


class TokenRow(Listed):
    __tablename__ = "tokens"
    noun = "token"

    name: Mapped[str]
    scope: Mapped[str]
    """`read` may read and simulate; `full` may do anything."""
    sha256: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[datetime | None]
