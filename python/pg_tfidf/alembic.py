"""Alembic: the extension, for a migration. Autogenerate writes the index by itself."""

from alembic import op

__all__ = ["create_extension", "drop_extension"]


def create_extension() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS tfidf")


def drop_extension() -> None:
    op.execute("DROP EXTENSION IF EXISTS tfidf")
