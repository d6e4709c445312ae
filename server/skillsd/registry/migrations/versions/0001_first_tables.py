"""The initial migration: tables for skill versions, bundle contents, pins and access tokens."""

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "versions",
        sql.Column("id", sql.Integer, primary_key=True),
        sql.Column("name", sql.Text, nullable=False),
        sql.Column("version", sql.Text, nullable=False),
        sql.Column("digest", sql.Text, nullable=False),
        sql.Column("description", sql.Text, nullable=False),
        sql.Column("deprecated", sql.Boolean, nullable=False),
        sql.Column("deleted", sql.Boolean, nullable=False),
        sql.Column("published_at", sql.BigInteger, nullable=False),
        sql.Column("publisher", sql.Text, nullable=False),
        sql.UniqueConstraint("name", "version", name="versions_name_version"),
    )
    op.create_index("versions_newest", "versions", ["name", "id"])
    op.create_table(
        "contents",
        sql.Column("digest", sql.Text, primary_key=True),
        sql.Column("packed", sql.LargeBinary, nullable=False),
    )
    op.create_table(
        "pins",
        sql.Column("run", sql.Text, primary_key=True),
        sql.Column("version_id", sql.Integer, sql.ForeignKey("versions.id"), primary_key=True),
        sql.Column("holder", sql.Text, nullable=False),
        sql.Column("expires_at", sql.Double, nullable=False),
    )
    op.create_index("pins_version", "pins", ["version_id"])
    op.create_index("pins_expiry", "pins", ["expires_at"])
    op.create_table(
        "tokens",
        sql.Column("name", sql.Text, primary_key=True),
        sql.Column("hash", sql.Text, nullable=False),
        sql.Column("access", sql.Text, nullable=False),
        sql.Column("created_at", sql.BigInteger, nullable=False),
        sql.UniqueConstraint("hash", name="tokens_hash"),
    )
