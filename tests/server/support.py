"""What the server tests share: a seeded table, the comparison with a scan, and pause points."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

from scripts.cluster import wait_until

# `doc` has a few common words and many rare ones, and is sometimes NULL or empty. `bulky` fills
# most of a pending page with words of its own, so that few rows cause many flushes and merges.
FUNCTIONS = """
    CREATE OR REPLACE FUNCTION doc(seed bigint) RETURNS text IMMUTABLE LANGUAGE sql AS $$
        SELECT CASE WHEN seed % 53 = 0 THEN NULL WHEN seed % 59 = 0 THEN '' ELSE string_agg(
            'w' || (hashint8(seed * 99 + i) & 4095) % (2 << (hashint8(-seed * 99 - i) & 4095) % 12), ' ') END
        FROM generate_series(0, (hashint8(seed) & 4095) % 20) i $$;
    CREATE OR REPLACE FUNCTION bulky(seed bigint) RETURNS text IMMUTABLE LANGUAGE sql AS $$
        SELECT concat(doc(seed), ' ', string_agg(md5((seed * 999 + i)::text), ' '))
        FROM generate_series(1, 150) i $$"""

# How many bulky rows cause a flush, a merge in one go, and a merge in steps.
FLUSH, SMALL_MERGE, LARGE_MERGE = 20, 150, 1200

# One statement, so one snapshot. No index is on `body || ''`.
COMPARISON = """
    SELECT pg_stat_get_xact_numscans('t'::regclass),
        ARRAY(SELECT ARRAY[id, score] FROM (
            SELECT id, {function}({query}, body{model}{settings}) {boost} AS score
            FROM t WHERE {indexed} ORDER BY score DESC{ties} LIMIT {limit}) ranked),
        pg_stat_get_xact_numscans('t'::regclass),
        ARRAY(SELECT ARRAY[id, score] FROM (
            SELECT id, {function}({query}, body || '', {counted}{settings}) {boost} AS score
            FROM t WHERE {scanned} ORDER BY score DESC{ties} FETCH FIRST {limit} ROWS WITH TIES) ranked)"""
MODELS = """
    SELECT pg_stat_get_xact_numscans('t'::regclass),
        (SELECT tfidf_model_send(tfidf_agg(body, '{analyzer}')) FROM t),
        pg_stat_get_xact_numscans('t'::regclass),
        (SELECT tfidf_model_send(tfidf_agg(body || '', '{analyzer}')) FROM t)"""


def create(db, rows=2000, kind="", options="fillfactor = 80", index=True, include=""):
    """Table `t`, vacuumed, with the index `t_body`."""
    db.run(FUNCTIONS)
    db.run(f"CREATE {kind} TABLE t (id int NOT NULL, body text, n int DEFAULT 0) WITH ({options})")
    db.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    add(db, 1, rows)
    if index:
        db.run(f"CREATE INDEX t_body ON t USING tfidf (body) {include}")
    db.run("CREATE UNIQUE INDEX t_id ON t (id)")
    db.run("VACUUM ANALYZE t")


def adding(first, rows, text="doc"):
    return f"INSERT INTO t SELECT i, {text}(i) FROM generate_series({first}, {first + rows - 1}) i"


def add(db, first, rows, text="doc"):
    db.run(adding(first, rows, text))


def compare(
    db,
    query="w1 w5 w40",
    weighting="bm25",
    limit=40,
    where="true",
    boost="",
    ties="",
    corpus=None,
    function="tfidf",
    search=None,
):
    """Asserts that a ranking has a scan's rows and bits. Returns whether it did without a scan.

    `where` may use `{query}` and `{body}`. `corpus` is the WHERE of a model that is written out.
    `search` makes the query a search, with these settings.
    """
    if search is None:
        query, settings = f"'{query}'", f", weighting => '{weighting}'"
    else:
        query, settings = f"tfidf_search('{query}', weighting => '{weighting}', {search})", ""
    indexed, scanned = (where.format(query=query, body=body) for body in ("body", "body || ''"))
    model = f", (SELECT tfidf_agg(body) FROM t WHERE {corpus})" if corpus else ""
    counted = f"(SELECT tfidf_agg(body || '') FROM t WHERE {corpus or 'true'})"
    sql = COMPARISON.format(
        function=function,
        query=query,
        settings=settings,
        limit=limit,
        indexed=indexed,
        scanned=scanned,
        model=model,
        counted=counted,
        boost=boost,
        ties=ties,
    )
    scans_before, found, scans_after, expected = db.row(sql)

    def report():
        state = db.row("SELECT pg_is_in_recovery(), current_setting('transaction_isolation')")
        return f"{sql}\nfound {found[:20]}\nexpected {expected[:20]}\non a standby, isolation: {state}"

    assert [score for _, score in found] == [score for _, score in expected[:limit]], report()
    assert dict(found).items() <= dict(expected).items(), report()
    assert len(dict(found)) == len(found), report()
    return scans_before == scans_after


def compare_models(db, analyzer="standard"):
    """Asserts that the model has the bytes of a count. Returns whether it was made without a scan."""
    scans_before, found, scans_after, expected = db.row(MODELS.format(analyzer=analyzer))
    assert found == expected, f"the model under {analyzer} differs"
    return scans_before == scans_after


def assert_exact(db, **question):
    """The index alone gives what a scan gives."""
    db.run("SET enable_seqscan = off")
    assert compare(db, **question), "the table was scanned"


def info(db):
    cursor = db.run("SELECT * FROM tfidf_index_info('t_body')")
    return SimpleNamespace(
        **dict(zip((column.name for column in cursor.description), cursor.fetchone(), strict=True))
    )


def assert_sound(db):
    """The index has every row, ranks them all exactly, gives their model, and passes its check."""
    rows = db.value("SELECT count(*) FROM t")
    assert db.value("SELECT tfidf_index_check('t_body')") == rows
    assert_exact(db, limit=rows + 1)
    assert compare_models(db), "the table was scanned"


def assert_recovers(db):
    """The index is sound before and after a vacuum, which leaves it no page without a use."""
    assert_sound(db)
    db.run("VACUUM (INDEX_CLEANUP on) t")
    state = info(db)
    assert (state.reserved_pages, state.merging) == (0, False)
    assert state.used_pages + state.free_pages == db.value("SELECT pg_relation_size('t_body') / 8192")
    assert_sound(db)


@contextmanager
def waiting(session, work, release=lambda: None):
    """Starts `work` (SQL, or a function of the session) and yields its future once it waits for a lock."""
    with session.session() as watcher, ThreadPoolExecutor(1) as pool:
        future = pool.submit(session.run, work) if isinstance(work, str) else pool.submit(work, session)
        try:
            blocked = f"SELECT count(*) FROM pg_locks WHERE pid = {session.pid} AND NOT granted"
            wait_until(lambda: future.done() or watcher.value(blocked), "the session to wait")
            assert not future.done(), f"it never waited: {future.result()}"
            yield future
        finally:
            release()


@contextmanager
def paused(session, point, work, gate=None):
    """Holds `work` at a pause point until the block ends or `gate` closes, and yields its future."""
    gate = gate or session.session()
    gate.run("SELECT pg_advisory_lock(1)")
    session.run(f"SET test.pause = '{point}'")
    with waiting(session, work, gate.close) as future:
        yield future
