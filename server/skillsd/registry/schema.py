"""The current database schema. A change here requires a migration and a new `REVISION`."""

import sqlalchemy as sql

REVISION = "0001"

metadata = sql.MetaData()

# A deleted version keeps its row, so that its number can never be reused for other content.
versions_table = sql.Table(
    "versions",
    metadata,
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
    sql.Index("versions_newest", "name", "id"),
)

contents_table = sql.Table(
    "contents",
    metadata,
    sql.Column("digest", sql.Text, primary_key=True),
    sql.Column("packed", sql.LargeBinary, nullable=False),
)

pins_table = sql.Table(
    "pins",
    metadata,
    sql.Column("run", sql.Text, primary_key=True),
    sql.Column("version_id", sql.Integer, sql.ForeignKey("versions.id"), primary_key=True),
    sql.Column("holder", sql.Text, nullable=False),
    sql.Column("expires_at", sql.Double, nullable=False),
    sql.Index("pins_version", "version_id"),
    sql.Index("pins_expiry", "expires_at"),
)

tokens_table = sql.Table(
    "tokens",
    metadata,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("hash", sql.Text, nullable=False),
    sql.Column("access", sql.Text, nullable=False),
    sql.Column("created_at", sql.BigInteger, nullable=False),
    sql.UniqueConstraint("hash", name="tokens_hash"),
)
