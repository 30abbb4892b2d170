-- What turns the objects of 0.1.0 into those of the NN-*.sql files. It drops nothing, since users'
-- views may depend on any of it.

-- The index is the model

CREATE FUNCTION tfidf_internal_model(
    analyzer text,
    indexes regclass[],
    deferred boolean,
    subset bytea,
    internal)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_internal_model' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION tfidf_internal_model(text, regclass[], boolean, bytea, internal) IS
    'internal: tfidf_agg, from one index on each table of its corpus';

CREATE FUNCTION tfidf_internal_docs_with(term text, analyzer text, indexes regclass[], internal)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_docs_with' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION tfidf_internal_docs_with(text, text, regclass[], internal) IS
    'internal: tfidf_doc_freq, from one index on each table of its corpus';

CREATE FUNCTION tfidf_internal_passing(test bytea, internal, VARIADIC operands "any")
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_passing' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_passing(bytea, internal, "any") IS
    'internal: the rows whose included columns pass a test';

CREATE FUNCTION tfidf_internal_add_row(internal, oid, tid, regclass[], internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_add_row' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_add_row(internal, oid, tid, regclass[], internal) IS
    'internal: lists one row';

CREATE FUNCTION tfidf_internal_combine_rows(internal, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_combine_rows' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_combine_rows(internal, internal) IS
    'internal: adds another process''s rows';

CREATE FUNCTION tfidf_internal_finish_rows(internal)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_finish_rows' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_finish_rows(internal) IS
    'internal: the rows that were listed';

CREATE FUNCTION tfidf_internal_deserialize_rows(bytea, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_deserialize_rows' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_deserialize_rows(bytea, internal) IS
    'internal: rows from another process';

CREATE AGGREGATE tfidf_internal_rows(oid, tid, regclass[], internal) (
    SFUNC = tfidf_internal_add_row, STYPE = internal, SSPACE = 32768,
    FINALFUNC = tfidf_internal_finish_rows,
    COMBINEFUNC = tfidf_internal_combine_rows, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_finish_rows, DESERIALFUNC = tfidf_internal_deserialize_rows);
COMMENT ON AGGREGATE tfidf_internal_rows(oid, tid, regclass[], internal) IS
    'internal: the rows that a model is narrowed to';

CREATE FUNCTION tfidf_internal_deferrable(model tfidf_model, internal)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_internal_deferrable' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_deferrable(tfidf_model, internal) IS
    'internal: a model of which only a part may be needed';

ALTER FUNCTION tfidf_docs(tfidf_model) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_df(text, tfidf_model) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_idf(text, tfidf_model, text) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_terms(tfidf_model, text, bigint) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_explain(text, text, tfidf_model, text) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_keywords(text, tfidf_model, text, bigint) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_keyphrases(text, tfidf_model, bigint) SUPPORT tfidf_support;
ALTER FUNCTION tfidf_distinctive(tfidf_model, tfidf_model, bigint, bigint) SUPPORT tfidf_support;

-- Similar texts and features

CREATE FUNCTION tfidf_vector_from(features bigint[], weights float8[], model tfidf_model)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector_from' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_vector_from(bigint[], float8[], tfidf_model) IS
    'the vector that gives these features of a model these weights';

CREATE FUNCTION tfidf_dot(a tfidf_vector, b tfidf_vector)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_dot' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION tfidf_dot(tfidf_vector, tfidf_vector) IS
    'the dot product of two vectors';

CREATE FUNCTION tfidf_internal_sum_add(internal, tfidf_vector)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_add' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20;
COMMENT ON FUNCTION tfidf_internal_sum_add(internal, tfidf_vector) IS
    'Internal: adds one vector';

CREATE FUNCTION tfidf_internal_sum_combine(internal, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_sum_combine(internal, internal) IS
    'Internal: adds another process''s sums';

CREATE FUNCTION tfidf_internal_sum_serialize(internal)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_sum_serialize(internal) IS
    'Internal: sums, to send to another process';

CREATE FUNCTION tfidf_internal_sum_deserialize(bytea, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_sum_deserialize(bytea, internal) IS
    'Internal: sums from another process';

CREATE FUNCTION tfidf_internal_sum(internal)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_internal_sum' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_sum(internal) IS
    'Internal: the vector of the sums';

CREATE FUNCTION tfidf_internal_avg(internal)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_internal_avg' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_avg(internal) IS
    'Internal: the vector of the means';

CREATE AGGREGATE sum(tfidf_vector) (
    SFUNC = tfidf_internal_sum_add, STYPE = internal, SSPACE = 16384, FINALFUNC = tfidf_internal_sum,
    COMBINEFUNC = tfidf_internal_sum_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_sum_serialize, DESERIALFUNC = tfidf_internal_sum_deserialize);
COMMENT ON AGGREGATE sum(tfidf_vector) IS
    'the sum of vectors';

CREATE AGGREGATE avg(tfidf_vector) (
    SFUNC = tfidf_internal_sum_add, STYPE = internal, SSPACE = 16384, FINALFUNC = tfidf_internal_avg,
    COMBINEFUNC = tfidf_internal_sum_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_sum_serialize, DESERIALFUNC = tfidf_internal_sum_deserialize);
COMMENT ON AGGREGATE avg(tfidf_vector) IS
    'the mean of vectors: their centroid';

CREATE FUNCTION tfidf_table(
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(text, text, text) IS
    'the parts of a document''s weights, a row for each term, against its column';

CREATE FUNCTION tfidf_table(doc text, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_table' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(text, tfidf_model, text) IS
    'the parts of a document''s weights, a row for each term, against a model';

CREATE FUNCTION tfidf_table(doc text[], weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(text[], text) IS
    'the parts of a document''s weights, a row for each term, against its column';

CREATE FUNCTION tfidf_table(doc text[], model tfidf_model, weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_table_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 30;
COMMENT ON FUNCTION tfidf_table(text[], tfidf_model, text) IS
    'the parts of a document''s weights, a row for each term, against a model';

CREATE FUNCTION tfidf_duplicates(
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'sublinear',
    threshold float8 DEFAULT 0.9)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_duplicates' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE COST 500;
COMMENT ON FUNCTION tfidf_duplicates(text, text, text, float8) IS
    'the number of the group of near-duplicates that a row is in';

CREATE FUNCTION tfidf_neighbors(
    id anyelement,
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'sublinear',
    top bigint DEFAULT 5,
    threshold float8 DEFAULT 0)
RETURNS anyarray
AS 'MODULE_PATHNAME', 'tfidf_neighbors' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE COST 2000;
COMMENT ON FUNCTION tfidf_neighbors(anyelement, text, text, text, bigint, float8) IS
    'the ids of the rows that are most like a row, best first';

-- Analysis revision 2

ALTER FUNCTION tfidf_analyzer(text, text, text[], text[], bigint, bigint, text, boolean, boolean)
RENAME TO tfidf_internal_analyzer_1;
COMMENT ON FUNCTION tfidf_internal_analyzer_1(text, text, text[], text[], bigint, bigint, text, boolean, boolean) IS
    'internal: tfidf_analyzer as release 0.1.0 declared it, for the views that call it';

ALTER FUNCTION tfidf_analyzer(text, boolean, text[], text[], bigint, bigint, text, boolean, boolean)
RENAME TO tfidf_internal_analyzer_1;
COMMENT ON FUNCTION tfidf_internal_analyzer_1(text, boolean, text[], text[], bigint, bigint, text, boolean, boolean) IS
    'internal: tfidf_analyzer as release 0.1.0 declared it, for the views that call it';

CREATE FUNCTION tfidf_analyzer(
    preset text DEFAULT 'standard',
    stem text DEFAULT NULL,
    stopwords text[] DEFAULT NULL,
    words text[] DEFAULT NULL,
    ngrams bigint DEFAULT NULL,
    char_ngrams bigint DEFAULT NULL,
    pattern text DEFAULT NULL,
    lowercase boolean DEFAULT NULL,
    unaccent boolean DEFAULT NULL,
    html boolean DEFAULT NULL,
    social boolean DEFAULT NULL,
    numbers boolean DEFAULT NULL,
    more_stopwords text[] DEFAULT NULL,
    replace jsonb DEFAULT NULL,
    revision bigint DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_analyzer' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_analyzer(text, text, text[], text[], bigint, bigint, text, boolean, boolean,
                                   boolean, boolean, boolean, text[], jsonb, bigint) IS
    'an analyzer: a preset with some of its settings changed';

CREATE FUNCTION tfidf_analyzer(
    preset text,
    stem boolean,
    stopwords text[] DEFAULT NULL,
    words text[] DEFAULT NULL,
    ngrams bigint DEFAULT NULL,
    char_ngrams bigint DEFAULT NULL,
    pattern text DEFAULT NULL,
    lowercase boolean DEFAULT NULL,
    unaccent boolean DEFAULT NULL,
    html boolean DEFAULT NULL,
    social boolean DEFAULT NULL,
    numbers boolean DEFAULT NULL,
    more_stopwords text[] DEFAULT NULL,
    replace jsonb DEFAULT NULL,
    revision bigint DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_analyzer_stem_flag' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_analyzer(text, boolean, text[], text[], bigint, bigint, text, boolean, boolean,
                                   boolean, boolean, boolean, text[], jsonb, bigint) IS
    'an analyzer, with the preset''s stemming on or off';

-- Warns of all that stores terms of revision 1 and will now be given those of revision 2.
DO $$
DECLARE
    path pg_catalog.text := pg_catalog.current_setting('search_path');
    stale pg_catalog.record;
BEGIN
    -- The extension's schema may belong to a user, whose operators must not be found.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    FOR stale IN
        WITH RECURSIVE analysing (classid, objid) AS (
            SELECT d.classid, d.objid
            FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid JOIN pg_proc p ON p.oid = d.objid
            WHERE e.extname = 'tfidf' AND d.deptype = 'e' AND d.classid = 'pg_proc'::regclass
              AND ('analyzer' = ANY (p.proargnames) OR p.proname = 'tfidf_stopwords')
            UNION
            SELECT d.classid, d.objid
            FROM analysing a JOIN pg_depend d ON (d.refclassid, d.refobjid) = (a.classid, a.objid)
            WHERE a.classid = 'pg_proc'::regclass)
        SELECT format('index %s', c.oid::regclass) AS what, format('REINDEX INDEX %s', c.oid::regclass) AS command
        FROM pg_class c JOIN pg_am am ON am.oid = c.relam
        WHERE c.relkind IN ('i', 'I') AND NOT c.relispartition
          AND (am.amname = 'tfidf' OR ('pg_class'::regclass::oid, c.oid) IN (TABLE analysing))
        UNION ALL
        SELECT format('generated column %s.%I', c.oid::regclass, a.attname),
               format('UPDATE %s SET %I = DEFAULT', c.oid::regclass, a.attname)
        FROM pg_attrdef def
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (def.adrelid, def.adnum)
        JOIN pg_class c ON c.oid = a.attrelid
        WHERE a.attgenerated = 's' AND NOT c.relispartition
          AND ('pg_attrdef'::regclass::oid, def.oid) IN (TABLE analysing)
        ORDER BY 1
    LOOP
        RAISE WARNING '% may hold terms of release 0.1.0', stale.what
        USING DETAIL = 'This release cuts some text into other terms.',
              HINT = format('Rebuild it with: %s;', stale.command);
    END LOOP;
    PERFORM set_config('search_path', path, true);
END
$$;
