"""The model as a value: counting, merging, subtracting, pruning, and its external forms."""

from collections import Counter

import pytest

from tests.database import rounded, wording
from tests.sql import texts

ANALYZERS = ["'standard'", "'english'", "tfidf_analyzer('english', ngrams => 2)"]


@pytest.fixture
def corpus(db):
    texts.load(
        db, "d", [None, *(text for language in texts.WORDS for text in texts.documents(language, 100))]
    )
    return db


def model(analyzer="'standard'", where="true"):
    return f"(SELECT tfidf_agg(body, {analyzer}) FROM d WHERE {where})"


def same(db, left, right):
    left, right = db.connection.execute(f"SELECT {left}, {right}", binary=True).fetchone()
    return left is not None and left == right


def terms(db, pruning, documents):
    return db.column(
        f"""SELECT term
            FROM tfidf_terms(tfidf_prune((SELECT tfidf_agg(x) FROM unnest(%s::text[]) x), {pruning}))""",
        documents,
    )


@pytest.mark.parametrize("analyzer", ANALYZERS)
def test_a_model_holds_the_counts_of_the_tokens_commonest_first(corpus, analyzer):
    documents = corpus.column(f"SELECT tfidf_tokens(body, {analyzer}) FROM d WHERE body IS NOT NULL")
    count = Counter(term for terms in documents for term in terms)
    df = Counter(term for terms in documents for term in set(terms))
    features = enumerate(sorted(df, key=str.encode), 1)
    expected = sorted(((term, n, df[term], count[term]) for n, term in features), key=lambda row: -row[2])
    listing = f"SELECT term, feature, doc_freq, count FROM tfidf_terms({model(analyzer)}, top => %s)"
    assert corpus.rows(listing, None) == expected
    assert corpus.rows(listing, 7) == expected[:7]
    assert corpus.rows(listing, 0) == []
    assert corpus.value(f"SELECT tfidf_docs({model(analyzer)})") == len(documents)


@pytest.mark.parametrize("analyzer", ANALYZERS)
def test_equal_corpora_give_equal_bytes_however_they_are_counted(corpus, analyzer):
    corpus.run(f"CREATE TABLE whole AS SELECT {model(analyzer)} m")
    agg = f"tfidf_agg(body, {analyzer})"
    for other in [
        f"(SELECT tfidf_agg(body, {analyzer} ORDER BY id DESC) FROM d)",
        f"(SELECT tfidf_merge(m) FROM (SELECT {agg} m FROM d GROUP BY id % 7) parts)",
        f"(SELECT tfidf_merge(m) FROM (VALUES ({model(analyzer)}), (NULL), ({model(where='false')})) v (m))",
        f"(SELECT {agg} OVER (ORDER BY id) FROM d ORDER BY id DESC LIMIT 1)",
        f"(SELECT {agg} FROM d GROUP BY ROLLUP (id % 2) ORDER BY id % 2 NULLS FIRST LIMIT 1)",
        "(SELECT m::text::tfidf_model FROM whole)",
        "(SELECT m::jsonb::tfidf_model FROM whole)",
    ]:
        assert same(corpus, "(TABLE whole)", other), other
    corpus.run(f"CREATE TABLE parts AS SELECT {agg} m FROM d GROUP BY id")
    corpus.force_parallel()
    for other in [model(analyzer), "(SELECT tfidf_merge(m) FROM parts)"]:
        assert "Partial Aggregate" in corpus.plan(other)
        assert same(corpus, "(TABLE whole)", other)


def test_filters_and_moving_windows_count_only_their_rows(corpus):
    assert same(corpus, "(SELECT tfidf_agg(body) FILTER (WHERE id < 9) FROM d)", model(where="id < 9"))
    moving = (
        "(SELECT tfidf_agg(body) OVER (ORDER BY id ROWS 2 PRECEDING) FROM d ORDER BY id OFFSET 9 LIMIT 1)"
    )
    assert same(corpus, moving, model(where="id IN (8, 9, 10)"))


def test_doc_freq_equals_the_models_in_parallel_too(corpus):
    corpus.force_parallel()
    query = """SELECT tfidf_doc_freq('Batteries', body, 'english'),
                      tfidf_df('Batteries', tfidf_agg(body, 'english')),
                      count(*) FILTER (WHERE body ILIKE '%battery%') FROM d"""
    assert "Partial Aggregate" in corpus.plan(query)
    by_aggregate, by_model, by_like = corpus.row(query)
    assert by_aggregate == by_model == by_like > 0
    assert corpus.value("SELECT tfidf_doc_freq('red', body) FROM d WHERE false") == 0


@pytest.mark.parametrize("analyzer", ANALYZERS)
def test_subtracting_a_part_leaves_the_rest(corpus, analyzer):
    whole = model(analyzer)
    for part in ["id % 3 = 0", "true", "false"]:
        assert same(
            corpus, f"tfidf_subtract({whole}, {model(analyzer, part)})", model(analyzer, f"NOT {part}")
        )
    assert corpus.error(f"SELECT tfidf_subtract({model(analyzer, 'id < 50')}, {whole})").message_hint


def test_ties_at_the_cut_go_by_byte_order_and_the_cut_by_occurrences(db):
    assert terms(db, "max_terms => 2", ["pear fig", "kiwi date"]) == ["date", "fig"]
    assert terms(db, "max_terms => 2", ["kiwi date", "pear fig"]) == ["date", "fig"]
    assert terms(db, "max_terms => 1", ["yam yam yam", "fig", "fig"]) == ["yam"]


@pytest.mark.parametrize(
    ("pruning", "kept"),
    [
        ("min_df => 1", "abcd"),
        ("min_df => 3", "ab"),
        ("min_df => 0.5", "abc"),
        ("max_df => 1", "abcd"),
        ("max_df => 0.5", "cd"),
        ("min_df => 2, max_df => 3", "bc"),
        ("min_df => 1, max_df => 1", "abcd"),
        ("min_df => 3, max_df => 0.1", ""),
        ("min_df => NULL", "abcd"),
    ],
)
def test_a_frequency_limit_is_a_share_up_to_one_and_a_count_above(db, pruning, kept):
    assert terms(db, pruning, ["a b c d", "a b c", "a b", "a"]) == list(kept)


def test_a_label_is_the_commonest_spelling(db):
    texts.load(db, "d", ["business businesses", "Business", "busy"])
    assert db.rows(f"SELECT term, label FROM tfidf_terms({model(ANALYZERS[1])})") == [("busi", "business")]


def test_a_term_is_looked_up_as_stored_and_then_analysed(db):
    texts.load(db, "d", ["they agreed", "red mug"])
    df = f"SELECT tfidf_df(%s, {model(ANALYZERS[1])})"
    # The stem of "agreed" is "agre", whose own stem is "agr".
    assert [db.value(df, term) for term in ["agre", "AGREED", "absent"]] == [1, 1, 0]
    assert db.error(df, "red mug").sqlstate == "22023"


def test_a_stored_model_scores_new_text(sample):
    sample.run("CREATE TABLE frozen AS SELECT tfidf_agg(body) m FROM t; TRUNCATE t")
    assert rounded(sample.row("SELECT tfidf('red', 'Red pot', m), tfidf_idf('pot', m) FROM frozen")) == [
        0.346574,
        1.386294,
    ]


@pytest.mark.parametrize("storage", ["EXTENDED", "EXTERNAL"])
def test_large_stored_models_that_alternate_are_not_confused(db, storage):
    db.run(
        f"""CREATE TABLE m (n int, m tfidf_model); ALTER TABLE m ALTER m SET STORAGE {storage};
            INSERT INTO m SELECT n, tfidf_agg('w' || g || CASE WHEN g <= n THEN ' red' ELSE '' END)
            FROM generate_series(1, 3) n, generate_series(1, 20000) g GROUP BY n"""
    )
    rows = db.rows(
        "SELECT n, tfidf_df('red', m), tfidf_df('w' || g, m) FROM generate_series(1, 4) g, m ORDER BY g, n"
    )
    assert rows == [(1, 1, 1), (2, 2, 1), (3, 3, 1)] * 4


def test_a_model_in_a_variable_may_change_between_calls(sample):
    sample.run(
        """CREATE FUNCTION f() RETURNS SETOF bigint LANGUAGE plpgsql AS $$ DECLARE m tfidf_model; BEGIN
           FOR n IN 1..4 LOOP
               m := NULL;
               SELECT tfidf_agg(CASE WHEN id <= n THEN 'red' ELSE 'mug' END) INTO m FROM t;
               RETURN NEXT tfidf_df('red', m);
           END LOOP; END $$"""
    )
    assert sample.column("SELECT f()") == [1, 2, 3, 4]


def test_quotes_and_control_characters_survive_the_text_form(db):
    terms = ['"', "\\", "\n", "\x01", "", "{a,b}", "'; --", "😀"]
    listing = "SELECT term FROM tfidf_terms((SELECT tfidf_agg(%s::text[]))::text::jsonb::tfidf_model)"
    assert db.column(listing, terms) == sorted(terms, key=str.encode)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT tfidf_agg(body, CASE WHEN id = 1 THEN 'english' ELSE 'standard' END) FROM t", "analyzer"),
        (
            "SELECT tfidf_merge(m) FROM (SELECT plain FROM m UNION ALL SELECT english FROM m) u (m)",
            "analyzer",
        ),
        ("SELECT tfidf_subtract(plain, english) FROM m", "analyzer"),
        ("SELECT tfidf_merge(m) FROM (SELECT plain FROM m UNION ALL SELECT pruned FROM m) u (m)", "pruned"),
        ("SELECT tfidf_subtract(plain, pruned) FROM m", "pruned"),
        ("SELECT tfidf_subtract(pruned, pruned) FROM m", "pruned"),
        ("SELECT tfidf_prune(plain, min_df => -1) FROM m", "min_df"),
        ("SELECT tfidf_prune(plain, min_df => 5, max_df => 2) FROM m", "above max_df"),
        ("SELECT tfidf_prune(plain, min_df => 0.9, max_df => 0.1) FROM m", "above max_df"),
        ("SELECT tfidf_prune(plain, max_df => 'NaN') FROM m", "max_df"),
        ("SELECT tfidf_prune(plain, max_terms => -1) FROM m", "max_terms"),
        ("SELECT tfidf_terms(plain, top => -1) FROM m", "top"),
    ],
)
def test_models_that_do_not_combine_and_limits_out_of_range_are_errors(sample, query, cause):
    sample.run(
        """CREATE TABLE m AS SELECT tfidf_agg(body) plain, tfidf_agg(body, 'english') english,
           tfidf_prune(tfidf_agg(body), min_df => 2) pruned FROM t"""
    )
    error = sample.error(query)
    assert error.sqlstate.startswith("22")
    assert cause in wording(error)
