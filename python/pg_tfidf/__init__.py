"""Python's side of the tfidf extension of PostgreSQL. The server does all the scoring.

Each module needs only the library that it serves: `django`, `sqlalchemy`, `alembic`, and `features` (SciPy).
"""
