"""Alembic's entry point. `Database` passes it a connection that already holds the schema lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
