"""kombu's SQLAlchemy transport, made fit to run for months on a SQLite file."""

from queue import Empty
from typing import Any

from kombu.transport import sqlalchemy as stock
from sqlalchemy import text

_WAITING = text(
    "SELECT 1 FROM kombu_message JOIN kombu_queue q ON q.id = queue_id WHERE visible AND name = :q"
)
_DISCARD = text("DELETE FROM kombu_message WHERE NOT visible")


class Channel(stock.Channel):
    def _get(self, queue: str) -> Any:
        # Looking first spares an idle worker the write lock and the ORM.
        with self.session.bind.connect() as connection:
            if connection.execute(_WAITING, {"q": queue}).first() is None:
                raise Empty
        message = super()._get(queue)
        # The stock channel only hides a delivered message, so its file would grow for ever.
        with self.session.bind.begin() as connection:
            connection.execute(_DISCARD)
        return message


class Transport(stock.Transport):
    Channel = Channel
    polling_interval = 0.05
    """The stock transport waits a second, and has no option for it."""
