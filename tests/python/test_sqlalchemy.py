"""SQLAlchemy's models and queries, and the migration that Alembic writes for them."""

import psycopg
import pytest
import sqlalchemy as sa
from alembic import autogenerate, op
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, aliased, mapped_column

from pg_tfidf.alembic import create_extension, drop_extension
from pg_tfidf.sqlalchemy import fields, headline, matches, score, search, tfidf_index
from tests.python.shop import ODD_ANALYZER, PRODUCTS, RANKED, assert_ranked_by


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "products"
    __table_args__ = (tfidf_index("by_about", "about", analyzer="english"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(100))
    about: Mapped[str | None] = mapped_column(sa.Text)
    shop: Mapped[int]


DOCUMENT = fields({"name^3": Product.name, "about": Product.about})
tfidf_index("by_fields", DOCUMENT, analyzer="english", include=["shop"])
tfidf_index("odd", Product.name, analyzer=ODD_ANALYZER, exact=False, postgresql_where=Product.shop == 1)


def connect(db):
    """Statements are prepared, with generic plans: only literals can match an index."""
    settings = {"prepare_threshold": 0, "options": "-c plan_cache_mode=force_generic_plan"}
    return sa.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(db.cluster.dsn(db.name), **settings),
        poolclass=sa.NullPool,
        isolation_level="AUTOCOMMIT",
    ).connect()


@pytest.fixture
def session(db):
    with connect(db) as connection, Session(connection) as session:
        Base.metadata.create_all(connection)
        db.run(PRODUCTS)
        db.run("VACUUM ANALYZE products")
        yield session


def plan(session, query):
    """The plan that the prepared statement ran under."""
    driver, plans = session.connection().connection.driver_connection, []
    driver.add_notice_handler(lambda notice: plans.append(notice.message_primary))
    for step in (
        "LOAD 'auto_explain'",
        "SET auto_explain.log_level = notice",
        "SET auto_explain.log_min_duration = 0",
    ):
        driver.execute(step)
    session.execute(query)
    return plans[-1]


def test_alembic_writes_the_indexes_once(new_database):
    db = new_database("TEMPLATE template0")
    with connect(db) as connection, Operations.context(context := MigrationContext.configure(connection)):
        script = autogenerate.produce_migrations(context, Base.metadata)

        def run(operations):
            exec(
                f"if True:\n    {autogenerate.render_python_code(operations, migration_context=context)}",
                {"op": op, "sa": sa},
            )

        create_extension()
        run(script.upgrade_ops)
        options = dict(db.rows("SELECT relname, reloptions FROM pg_class WHERE reloptions IS NOT NULL"))
        assert options["by_fields"] == options["by_about"] == ["analyzer=english"]
        assert options["odd"] == [f"analyzer={ODD_ANALYZER}", "exact=false"]
        assert autogenerate.compare_metadata(context, Base.metadata) == []
        run(script.downgrade_ops)
        drop_extension()
    assert db.column("SELECT extname FROM pg_extension") == ["plpgsql"]


def test_ranking_reaches_the_index_and_equals_sql(db, session):
    typed = search("red ketle -mug", "english", typos=True)
    value = score(typed, DOCUMENT).label("score")
    found = sa.select(Product.id, value).where(matches(typed, DOCUMENT), Product.shop == 1)
    best = found.order_by(value.desc(), Product.id).limit(5)
    assert len(db.rows(RANKED)) == 5
    assert session.execute(best).all() == db.rows(RANKED)
    assert_ranked_by("by_fields", plan(session, best))


def test_other_ordinary_spellings_reach_the_index(db, session):
    typed, other = search("kettle", "english"), aliased(Product)
    for table in Product, other:
        ranked = sa.select(table).order_by(sa.desc(score(typed, table.about))).limit(5).offset(5)
        assert_ranked_by("by_about", plan(session, ranked))
    kettles = db.value("SELECT count(*) FROM products WHERE about LIKE '%kettle%'")
    found = matches(typed, Product.about)
    for condition in found, found.is_(True):
        count = sa.select(sa.func.count()).where(condition)
        assert "Index: by_about" in plan(session, count)
        assert session.scalar(count) == kettles > 0
    # The 0 is a parameter, which a generic plan cannot see. Left to choose, the server keeps a custom one.
    session.execute(sa.text("SET plan_cache_mode = auto"))
    count = sa.select(sa.func.count()).where(score(typed, Product.about) > 0)
    assert [session.scalar(count) for _ in range(8)] == [kettles] * 8
    assert "Index: by_about" in plan(session, count)


def test_a_cached_statement_keeps_each_search_s_own_settings(session):
    def count(typed, **options):
        return session.scalar(
            sa.select(sa.func.count()).where(matches(search(typed, **options), Product.about))
        )

    assert [count("kettle"), count("ketle"), count("ketle", typos=True)] == [60, 0, 60]


def test_typed_text_and_settings_stay_text(session):
    typed = search("couch 100%s :x ') --", "english", match="25%", synonyms={"couch": ["kettle"]})
    shown = headline(typed, Product.about, start_sel="<b class=':a\\%s'>", stop_sel="</b>")
    about, marked = session.execute(
        sa.select(Product.about, shown).where(matches(typed, Product.about))
    ).first()
    assert marked == about.replace("kettle", "<b class=':a\\%s'>kettle</b>")


def test_a_model_narrows_the_corpus(session):
    typed, other = search("kettle", "english"), aliased(Product)
    model = sa.select(sa.func.tfidf_agg(other.about, "english")).where(other.id % 50 == 0).scalar_subquery()
    both = sa.select(score(typed, Product.about), score(typed, Product.about, model)).where(Product.id == 50)
    among_all, among_kettles = session.execute(both).one()
    assert among_all > among_kettles > 0


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="must be a search"):
        score("kettle", Product.about)
    with pytest.raises(TypeError, match="give the column itself"):
        matches(search("kettle"), "about")
