"""Registry access tokens. Each has 256 random bits, so storing an unsalted hash is sufficient."""

import re
import secrets
from hashlib import sha256
from typing import Literal, NamedTuple

import sqlalchemy as sql

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry.database import Database
from skillsd.registry.schema import tokens_table

AccessLevel = Literal["read", "publish"]
_ALL_TOKENS_QUERY = sql.select(
    tokens_table.c.name, tokens_table.c.access, tokens_table.c.created_at
)
_TOKEN_BY_HASH_QUERY = _ALL_TOKENS_QUERY.where(tokens_table.c.hash == sql.bindparam("hash"))


class Token(NamedTuple):
    name: str
    access: AccessLevel
    created_at: int


def _hash_secret(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def create_token(database: Database, name: str, access: AccessLevel) -> str:
    """Create the token `name` with `access`, and return its secret. Only the hash is stored."""
    if not re.fullmatch(r"[\w.@-]{1,64}", name):
        message = (
            f"Invalid token name {name[:100]!r}: use 1 to 64 letters, digits, underscores, dots, "
            "dashes or `@`."
        )
        raise SkillsdError(ErrorCode.INVALID_NAME, message)
    secret = f"skillsd_{secrets.token_urlsafe(32)}"
    with database.open_transaction() as connection:
        now = int(database.get_current_time(connection))
        values = {"name": name, "hash": _hash_secret(secret), "access": access, "created_at": now}
        if not database.insert_row_if_absent(connection, tokens_table, **values):
            raise SkillsdError(
                ErrorCode.ALREADY_EXISTS, f"A token named {name} already exists. Revoke it first."
            )
    return secret


def revoke_token(database: Database, name: str) -> None:
    with database.open_transaction() as connection:
        if not connection.execute(tokens_table.delete().filter_by(name=name)).rowcount:
            raise SkillsdError(
                ErrorCode.UNKNOWN_TOKEN,
                f"No token named {name} exists. Run `skillsd registry token list`.",
            )


def list_tokens(database: Database) -> list[Token]:
    return [
        Token(*row) for row in database.read_rows(_ALL_TOKENS_QUERY.order_by(tokens_table.c.name))
    ]


def find_token(database: Database, secret: str) -> Token | None:
    return next(
        (
            Token(*row)
            for row in database.read_rows(_TOKEN_BY_HASH_QUERY, {"hash": _hash_secret(secret)})
        ),
        None,
    )
