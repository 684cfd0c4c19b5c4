"""Chat messages: records that are written once and read in order."""

from tickwell_spaces import values
from tickwell_spaces.layout import Shape
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

MESSAGES = "chat_messages"
SHAPE = Shape(order_by="createdAt.$date")


def post(tx: Transaction, space: str, chat_id: str, message_id: str, fields: Fields) -> None:
    """Writes a message, unless its id was used before, even for a message since deleted."""
    dataset = Dataset(space, chat_id, MESSAGES)
    if not tx.get(dataset, message_id):
        message = Record(message_id)
        tx.put(dataset, message.edited(fields | {"createdAt": values.date(tx.now)}, tx.stamp(message)))
