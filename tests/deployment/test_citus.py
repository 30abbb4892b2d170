"""On a Citus coordinator with two workers: the scores of one machine, and only models on the network.

These run where the server has Citus.
"""

import re

import pytest

from scripts.citus import citus_nodes
from tests.conftest import SETTINGS
from tests.database import Database
from tests.sql import texts

MODEL = "(SELECT tfidf_agg(body) FROM {0})"


@pytest.fixture(scope="module")
def coordinator(server):
    """Has the same rows in a local table `whole`, a distributed `spread` and a reference table `copied`."""
    if not server.has_extension("citus"):
        pytest.skip("this server has no Citus")
    with citus_nodes(server, SETTINGS, shards=4) as (first, *workers), Database(first) as db:
        db.run("CREATE EXTENSION tfidf")
        texts.load(
            db, "whole", [text for language in texts.WORDS for text in texts.documents(language, 3000)]
        )
        db.run("CREATE TABLE spread (LIKE whole); SELECT create_distributed_table('spread', 'id')")
        db.run("CREATE TABLE copied (LIKE whole); SELECT create_reference_table('copied')")
        db.run("INSERT INTO spread TABLE whole; INSERT INTO copied TABLE whole")
        db.run("CREATE INDEX ranking ON spread USING tfidf (body)")
        db.run(f"CREATE TABLE models AS SELECT {MODEL.format('spread')} AS model")
        db.run("SELECT create_reference_table('models')")
        db.run("VACUUM ANALYZE spread")
        db.workers = workers
        yield db


def test_workers_count_and_send_only_models(coordinator):
    query = "SELECT tfidf_agg(body)::text FROM {}"
    assert coordinator.value(query.format("spread")) == coordinator.value(query.format("whole"))
    plan = coordinator.plan(query.format("spread"), options="ANALYZE, VERBOSE")
    assert re.search(r"worker_\w*partial_agg", plan)
    assert re.search(r"Tuple data received from nodes: (\d+ bytes|\d\d? kB)", plan)
    assert coordinator.value("SELECT sum(octet_length(body)) FROM whole") > 800_000


def test_models_of_the_shards_merge_into_the_whole(coordinator):
    merged = """SELECT tfidf_merge(result::tfidf_model)::text
                FROM run_command_on_shards('spread', 'SELECT tfidf_agg(body) FROM %s')"""
    assert coordinator.value(merged) == coordinator.value("SELECT tfidf_agg(body)::text FROM whole")


@pytest.mark.parametrize(
    "query",
    [
        """SELECT id % 3, tfidf_agg(body, 'english')::text, tfidf_doc_freq('pin', body)
           FROM {0} GROUP BY 1 ORDER BY 1""",
        "SELECT tfidf_agg(body)::text FROM {0} WHERE id < 0",
        "SELECT tfidf_merge(m)::text FROM (SELECT id, tfidf_agg(body) m FROM {0} GROUP BY id) s",
        f"SELECT id, tfidf('battery pin', body, {MODEL}) FROM {{0}} ORDER BY 2 DESC, 1 LIMIT 10",
        "SELECT id, tfidf('battery', body, model, 'bm25') FROM {0}, models ORDER BY 2 DESC, 1 LIMIT 10",
        "SELECT id, tfidf_vector(body, model)::text FROM {0}, models WHERE id < 50 ORDER BY id",
        "SELECT count(*) FROM {0} WHERE tfidf_contains('battery screen', body)",
        """SELECT id, tfidf(tfidf_search('batery~ -"screen pin"'), body, model) FROM {0}, models
           ORDER BY 2 DESC, 1 LIMIT 10""",
        "SELECT tfidf_agg(tfidf_fields('a^2', body, 'b', id::text))::text FROM {0}",
        "SELECT tfidf_doc_freq(tfidf_search('a:batt*'), tfidf_fields('a', body)) FROM {0}",
        "SELECT id, tfidf_fields('a^2', body)::text FROM {0} WHERE id < 9 ORDER BY id",
        f"SELECT tfidf_suggest('batery', {MODEL})",
        "SELECT sum(v)::text, avg(v)::text FROM (SELECT tfidf_vector(body, model) v FROM {0}, models) s",
    ],
)
def test_results_equal_one_machines(coordinator, query):
    assert coordinator.rows(query.format("spread")) == coordinator.rows(query.format("whole"))


@pytest.mark.parametrize("model", ["(SELECT model FROM models)", MODEL.format("spread")])
def test_workers_rank_through_their_indexes(coordinator, model):
    query = f"SELECT tfidf('battery cable', body, {model}) FROM {{}} ORDER BY 1 DESC LIMIT 10"
    assert "Index: ranking_" in coordinator.plan(query.format("spread"), options="ANALYZE")
    one_machine = "SELECT tfidf('battery cable', body) FROM whole ORDER BY 1 DESC LIMIT 10"
    assert coordinator.rows(query.format("spread")) == coordinator.rows(one_machine)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT tfidf('battery', body) FROM spread ORDER BY 1 DESC LIMIT 3",
        "SELECT tfidf('battery', body) FROM spread WHERE id = 7",
        "SELECT tfidf('battery', body) FROM copied WHERE id = 7",
        "SELECT e.* FROM spread, tfidf_explain('battery', body) e WHERE id = 7",
        "SELECT tfidf('battery', x) FROM (SELECT id, max(body) x FROM spread GROUP BY id) s",
        "SELECT tfidf('battery', body) FROM (TABLE spread UNION ALL TABLE spread) s",
        "SELECT tfidf('battery', w.body) FROM whole w JOIN spread USING (id) WHERE w.id < 9",
        "SELECT tfidf('battery', body) FROM whole WHERE id IN (SELECT id FROM spread)",
        "SELECT tfidf(tfidf_search('battery'), body) FROM spread WHERE id = 7",
        "DELETE FROM spread WHERE tfidf('battery', body) > 9",
    ],
)
def test_a_call_without_a_model_is_refused_rather_than_given_a_shards_statistics(coordinator, query):
    assert "tfidf_agg(" in coordinator.error(query).message_hint


def test_a_local_table_is_still_its_own_corpus(coordinator):
    local = "SELECT -id, tfidf('battery', body)::text FROM whole WHERE id < 9"
    with coordinator.connection.transaction(force_rollback=True):
        inserted = coordinator.rows(f"INSERT INTO spread {local} RETURNING id, body")
    assert sorted(inserted) == sorted(coordinator.rows(local))


def test_a_shard_is_refused_on_its_worker_even_if_that_has_no_metadata(coordinator):
    query = "SELECT tfidf('battery', body) FROM spread WHERE id = 7"
    with Database(coordinator.workers[0]) as worker:
        shard = worker.value(
            "SELECT shard_name FROM citus_shards WHERE nodeport = %s LIMIT 1", worker.cluster.port
        )
        assert "tfidf_agg(" in worker.error(f"SELECT tfidf('battery', body) FROM {shard}").message_hint
    on_each = "SELECT {}_metadata_sync_to_node(nodename, nodeport) FROM pg_dist_node WHERE groupid > 0"
    coordinator.run(on_each.format("stop"))
    try:
        assert "tfidf_agg(" in coordinator.error(query).message_hint
    finally:
        coordinator.run(on_each.format("start"))
