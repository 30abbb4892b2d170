"""A Citus coordinator and two workers on this machine, beside one server."""

import re
from collections.abc import Iterator

from benches import data
from benches.bench import SETTINGS, Bench
from benches.results import Result
from scripts.citus import citus_nodes

SHARDS = 8
COUNT = "SELECT tfidf_docs(tfidf_agg(body)) FROM ranked"
RANK = (
    "SELECT id, tfidf('water pressure', body, (SELECT model FROM models), 'bm25') FROM ranked ORDER BY 2 DESC"
)
ONE = "one server"


def citus(bench: Bench) -> Iterator[Result]:
    server = bench.cluster.server
    if not server.has_extension("citus"):
        raise data.UnavailableError("needs a server that has Citus")
    with citus_nodes(server, SETTINGS, SHARDS) as (coordinator, *_):
        spread = Bench(coordinator)
        for side in bench, spread:
            side.load_texts("ranked", bench.texts)
        spread.run("SELECT create_distributed_table('ranked', 'id')")
        spread.run("SELECT truncate_local_data_after_distributing_table('ranked')")
        for side in bench, spread:
            side.run("CREATE INDEX ON ranked USING tfidf (body)")
            side.run("VACUUM ANALYZE ranked")
            side.store("models", "SELECT tfidf_agg(body) AS model FROM ranked")
        spread.run("SELECT create_reference_table('models')")

        scores = f"SELECT array_agg(tfidf ORDER BY tfidf) FROM ({RANK} LIMIT 10) best"
        assert spread.value(scores) == bench.value(scores)
        plan = "\n".join(line for (line,) in spread.rows(f"EXPLAIN ANALYZE {COUNT}"))
        sent = bench.value("SELECT pg_size_bytes(%s)", re.findall("received from nodes: (.*)", plan))
        text = data.size(bench.texts)
        yield Result(f"`tfidf_agg(body)` over {SHARDS} shards: bytes sent", sent, "B", "the text", text)
        model = bench.value("SELECT pg_column_size(model) FROM models")
        yield Result("the merged model", model, "B", "the text", text)
        for work, query in {
            "`tfidf_agg(body)`": COUNT,
            "top 10 under a stored model": f"{RANK} LIMIT 10",
        }.items():
            yield Result(f"{work}, {SHARDS} shards", spread.time(query), "s", ONE, bench.time(query), "ratio")
        bench.store("parts", f"SELECT tfidf_agg(body) AS model FROM ranked GROUP BY id % {SHARDS}")
        yield Result(
            f"merging {SHARDS} shards' models", bench.time("SELECT tfidf_docs(tfidf_merge(model)) FROM parts")
        )
        bench.run("DROP TABLE ranked, models, parts")


MEASUREMENTS = [citus]
