"""A Django project, from makemigrations to its queries' plans."""

import importlib
import sys

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.db.models import Count, F, Q
from django.db.models.expressions import RawSQL

from pg_tfidf.django import Fields, Headline, Matches, Score, Search, TfidfIndex
from tests.database import Database
from tests.python.shop import FIELDS, ODD_ANALYZER, PRODUCTS, RANKED, assert_ranked_by

MODELS = f"""
from django.db import models
from pg_tfidf.django import Fields, TfidfIndex

class Product(models.Model):
    name = models.CharField(max_length=100)
    about = models.TextField(null=True)
    shop = models.IntegerField()

    class Meta:
        db_table = "products"
        indexes = [
            TfidfIndex(Fields("name^3", "about"), name="by_fields", analyzer="english", include=["shop"]),
            TfidfIndex(fields=["about"], name="by_about", analyzer="english"),
            TfidfIndex("name", name="odd", analyzer={ODD_ANALYZER!r}, exact=False,
                       condition=models.Q(shop=1)),
        ]
"""
FIRST_MIGRATION = """
from django.db import migrations
from pg_tfidf.django import TfidfExtension

class Migration(migrations.Migration):
    operations = [TfidfExtension()]
"""
# Django's default is to write parameters into the SQL itself.
BINDINGS = {"default": {}, "server_side": {"server_side_binding": True, "prepare_threshold": 0}}
DOCUMENT = Fields("name^3", "about")


@pytest.fixture(scope="session")
def project(cluster, tmp_path_factory):
    """The app's models, migrated and filled. A process can set Django up only once."""
    root = tmp_path_factory.mktemp("django")
    (root / "store/migrations").mkdir(parents=True)
    files = {
        "__init__": "",
        "models": MODELS,
        "migrations/__init__": "",
        "migrations/0001_tfidf": FIRST_MIGRATION,
    }
    for name, code in files.items():
        (root / f"store/{name}.py").write_text(code)
    sys.path.append(str(root))
    cluster.sql("CREATE DATABASE django TEMPLATE template0")
    cluster.sql("ALTER DATABASE django SET plan_cache_mode = force_generic_plan")
    server = {"ENGINE": "django.db.backends.postgresql", "NAME": "django", "USER": "postgres"}
    server |= {"HOST": str(cluster.directory), "PORT": cluster.port}
    settings.configure(
        INSTALLED_APPS=["django.contrib.postgres", "store"],
        DATABASES={alias: server | {"OPTIONS": options} for alias, options in BINDINGS.items()},
    )
    django.setup()
    call_command("makemigrations", "store")
    importlib.invalidate_caches()
    call_command("migrate")
    call_command("migrate", "store", "zero")
    assert cluster.sql("SELECT count(*) FROM pg_extension WHERE extname = 'tfidf'", "django") == "0"
    call_command("migrate")
    with Database(cluster, "django") as db:
        db.run(PRODUCTS)
        db.run("VACUUM ANALYZE products")
        yield db
    connections.close_all()


@pytest.fixture(params=BINDINGS)
def products(project, request):
    return importlib.import_module("store.models").Product.objects.using(request.param)


def test_migrations_make_the_indexes_once(project):
    call_command("makemigrations", "--check", "--dry-run")
    options = dict(project.rows("SELECT relname, reloptions FROM pg_class WHERE reloptions IS NOT NULL"))
    assert options["by_fields"] == ["analyzer=english"]
    assert options["odd"] == [f"analyzer={ODD_ANALYZER}", "exact=false"]
    assert "INCLUDE (shop)" in project.value("SELECT pg_get_indexdef('by_fields'::regclass)")


def test_ranking_reaches_the_index_and_equals_sql(project, products):
    search = Search("red ketle -mug", "english", typos=True)
    found = products.filter(Matches(search, DOCUMENT), shop=1).annotate(score=Score(search, DOCUMENT))
    best = found.order_by("-score", "id").values_list("id", "score")[:5]
    assert len(best) == 5
    assert list(best) == project.rows(RANKED)
    assert_ranked_by("by_fields", best.explain())


def test_other_ordinary_spellings_reach_the_index(products):
    search = Search("kettle", "english")
    scored = products.annotate(score=Score(search, "about"))
    assert_ranked_by("by_about", scored.order_by("-score")[:5].explain())
    assert_ranked_by("by_about", products.order_by(Score(search, F("about")).desc(), "pk")[5:10].explain())
    boosted = products.order_by((Score(search, DOCUMENT) * F("shop")).desc())[:5]
    assert_ranked_by("by_fields", boosted.explain())
    matching = [
        scored.filter(score__gt=0),
        products.filter(Matches(search, "about")),
        products.alias(found=Matches(search, "about")).filter(found=True),
        products.filter(Q(Matches(search, "about")) & Q(shop__gte=0)),
    ]
    for rows in matching:
        assert "Index: by_about" in rows.explain()
        assert rows.count() == products.filter(about__contains="kettle").count() > 0
    by_shop = products.filter(Matches(search, DOCUMENT)).values("shop").annotate(n=Count("*"))
    assert "Index: by_fields" in by_shop.explain()


def test_typed_text_and_settings_stay_text(products):
    marks = {"start_sel": "<b class='a\\%s'>", "stop_sel": "</b>"}
    search = Search("couch 100%s ') --", "english", match="25%", synonyms={"couch": ["kettle"]})
    row = products.filter(Matches(search, "about")).annotate(shown=Headline(search, "about", **marks)).first()
    assert row.shown == row.about.replace("kettle", "<b class='a\\%s'>kettle</b>")


def test_a_model_and_named_fields(products):
    search, model = (
        Search("kettle", "english"),
        RawSQL(f"SELECT tfidf_agg({FIELDS}, 'english') FROM products", []),
    )
    named = Fields({"name^3": F("name")}, "about")
    scores = products.values_list(Score(search, DOCUMENT), Score(search, named, model)).order_by("id")[:50]
    assert any(implied for implied, _ in scores)
    assert all(implied == given for implied, given in scores)


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="must be a search"):
        Score("kettle", "about")
    with pytest.raises(TypeError, match="no setting 'fuzzy': choose from weighting"):
        Search("kettle", fuzzy=True)
    with pytest.raises(ValueError, match="join several with Fields"):
        TfidfIndex(fields=["name", "about"], name="two")
