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
ALTER FUNCTION tfidf_similarity(text, text, tfidf_model, text) SUPPORT tfidf_support;

-- Ranking and filtering under a norm.

CREATE FUNCTION tfidf_internal_cosine_ranking(query text, model tfidf_model, weighting text, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_cosine_ranking' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_cosine_ranking(text, tfidf_model, text, internal) IS
    'internal: the cosine that a scan ranks by';

CREATE FUNCTION tfidf_internal_reaching(
    term text,
    model tfidf_model,
    weighting text,
    is_cosine boolean,
    threshold float8,
    internal)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_reaching' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_reaching(text, tfidf_model, text, boolean, float8, internal) IS
    'internal: a threshold on a score with a norm, as an index condition';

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

-- A search of exclusions alone matches a NULL.

ALTER FUNCTION tfidf_internal_matches(text, bytea) CALLED ON NULL INPUT;

-- Documents of several fields. Each function here is the twin of one that takes a text.

CREATE TYPE tfidf_doc;

CREATE FUNCTION tfidf_doc_in(cstring)
RETURNS tfidf_doc
AS 'MODULE_PATHNAME', 'tfidf_doc_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_doc_in(cstring) IS
    'reads a document from JSON';

CREATE FUNCTION tfidf_doc_out(tfidf_doc)
RETURNS cstring
AS 'MODULE_PATHNAME', 'tfidf_doc_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_doc_out(tfidf_doc) IS
    'writes a document as JSON';

CREATE FUNCTION tfidf_doc_recv(internal)
RETURNS tfidf_doc
AS 'MODULE_PATHNAME', 'tfidf_doc_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_doc_recv(internal) IS
    'reads and checks the binary form of a document';

CREATE FUNCTION tfidf_doc_send(tfidf_doc)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_doc_send(tfidf_doc) IS
    'the binary form of a document';

CREATE TYPE tfidf_doc (
    INPUT = tfidf_doc_in, OUTPUT = tfidf_doc_out,
    RECEIVE = tfidf_doc_recv, SEND = tfidf_doc_send,
    INTERNALLENGTH = VARIABLE, STORAGE = extended);
COMMENT ON TYPE tfidf_doc IS 'a document of named and weighted fields';

CREATE FUNCTION tfidf_support_fields(internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_support_fields' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_support_fields(internal) IS
    'Internal: writes a call of tfidf_fields as its index has it';

CREATE FUNCTION tfidf_fields(VARIADIC fields "any")
RETURNS tfidf_doc
AS 'MODULE_PATHNAME', 'tfidf_fields' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10
SUPPORT tfidf_support_fields;
COMMENT ON FUNCTION tfidf_fields("any") IS
    'a document from pairs of a name and a value';

CREATE FUNCTION tfidf_tokens(doc tfidf_doc, analyzer text DEFAULT 'standard')
RETURNS text[]
AS 'MODULE_PATHNAME', 'tfidf_tokens' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_tokens(tfidf_doc, text) IS
    'the terms of a document, in order';

CREATE FUNCTION tfidf_internal_count(internal, tfidf_doc)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, tfidf_doc) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_count(internal, tfidf_doc, text)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, tfidf_doc, text) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_count(internal, tfidf_doc, text, text, text)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, tfidf_doc, text, text, text) IS
    'Internal: counts one document';

CREATE AGGREGATE tfidf_agg(doc tfidf_doc) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_agg(tfidf_doc) IS
    'the model of a corpus';

CREATE AGGREGATE tfidf_agg(doc tfidf_doc, analyzer text) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_agg(tfidf_doc, text) IS
    'the model of a corpus, under an analyzer';

CREATE AGGREGATE tfidf_internal_excerpt(doc tfidf_doc, analyzer text, term text, weighting text) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_internal_excerpt(tfidf_doc, text, text, text) IS
    'Internal: as much of a model as scoring one query needs';

CREATE FUNCTION tfidf_internal_doc_freq(bigint, text, tfidf_doc)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_doc_freq' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_doc_freq(bigint, text, tfidf_doc) IS
    'Internal: counts one document if it has the term';

CREATE AGGREGATE tfidf_doc_freq(term text, doc tfidf_doc) (
    SFUNC = tfidf_internal_doc_freq, STYPE = bigint, INITCOND = '0',
    COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE tfidf_doc_freq(text, tfidf_doc) IS
    'the number of documents that contain a term';

CREATE FUNCTION tfidf_internal_doc_freq(bigint, text, tfidf_doc, text)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_doc_freq' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_doc_freq(bigint, text, tfidf_doc, text) IS
    'Internal: counts one document if it has the term';

CREATE AGGREGATE tfidf_doc_freq(term text, doc tfidf_doc, analyzer text) (
    SFUNC = tfidf_internal_doc_freq, STYPE = bigint, INITCOND = '0',
    COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE tfidf_doc_freq(text, tfidf_doc, text) IS
    'the number of documents that contain a term';

CREATE FUNCTION tfidf(
    term text,
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(text, tfidf_doc, text, text) IS
    'the score of a term or query in a document, against its column';

CREATE FUNCTION tfidf(term text, doc tfidf_doc, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_score' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(text, tfidf_doc, tfidf_model, text) IS
    'the score of a term or query in a document, against a model';

CREATE FUNCTION tfidf_explain(
    term text,
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(text, tfidf_doc, text, text) IS
    'the parts of a score, a row for each term, against its column';

CREATE FUNCTION tfidf_explain(
    term text,
    doc tfidf_doc,
    model tfidf_model,
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_explain' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(text, tfidf_doc, tfidf_model, text) IS
    'the parts of a score, a row for each term, against a model';

CREATE FUNCTION tfidf_contains(term text, doc tfidf_doc, analyzer text DEFAULT 'standard')
RETURNS boolean
AS 'MODULE_PATHNAME', 'tfidf_contains' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_contains(text, tfidf_doc, text) IS
    'whether a document has every term of a query';

CREATE FUNCTION tfidf_vector(doc tfidf_doc, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_vector(tfidf_doc, tfidf_model, text) IS
    'the weights of a document''s terms';

CREATE FUNCTION tfidf_similarity(
    query text,
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_similarity(text, tfidf_doc, text, text) IS
    'the cosine of two texts, against the document''s column';

CREATE FUNCTION tfidf_similarity(
    query text,
    doc tfidf_doc,
    model tfidf_model,
    weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_similarity' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_similarity(text, tfidf_doc, tfidf_model, text) IS
    'the cosine of two texts, against a model';

CREATE FUNCTION tfidf_table(
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(tfidf_doc, text, text) IS
    'the parts of a document''s weights, a row for each term, against its column';

CREATE FUNCTION tfidf_table(doc tfidf_doc, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_table' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(tfidf_doc, tfidf_model, text) IS
    'the parts of a document''s weights, a row for each term, against a model';

CREATE FUNCTION tfidf_duplicates(
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'sublinear',
    threshold float8 DEFAULT 0.9)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_duplicates' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE COST 500;
COMMENT ON FUNCTION tfidf_duplicates(tfidf_doc, text, text, float8) IS
    'the number of the group of near-duplicates that a row is in';

CREATE FUNCTION tfidf_neighbors(
    id anyelement,
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'sublinear',
    top bigint DEFAULT 5,
    threshold float8 DEFAULT 0)
RETURNS anyarray
AS 'MODULE_PATHNAME', 'tfidf_neighbors' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE COST 2000;
COMMENT ON FUNCTION tfidf_neighbors(anyelement, tfidf_doc, text, text, bigint, float8) IS
    'the ids of the rows that are most like a row, best first';

CREATE FUNCTION tfidf_keywords(
    doc tfidf_doc,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic',
    top bigint DEFAULT 10)
RETURNS TABLE (term text, label text, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_keywords(tfidf_doc, text, text, bigint) IS
    'the highest-scoring terms of a document, against its column';

CREATE FUNCTION tfidf_keywords(
    doc tfidf_doc,
    model tfidf_model,
    weighting text DEFAULT 'classic',
    top bigint DEFAULT 10)
RETURNS TABLE (term text, label text, score float8)
AS 'MODULE_PATHNAME', 'tfidf_keywords' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_keywords(tfidf_doc, tfidf_model, text, bigint) IS
    'the highest-scoring terms of a document, against a model';

CREATE FUNCTION tfidf_internal_matches(doc tfidf_doc, condition bytea)
RETURNS boolean
AS 'MODULE_PATHNAME', 'tfidf_internal_matches' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_matches(tfidf_doc, bytea) IS
    'internal: whether a document meets an index condition';

CREATE OPERATOR @~ (
    LEFTARG = tfidf_doc,
    RIGHTARG = bytea,
    FUNCTION = tfidf_internal_matches,
    RESTRICT = tfidf_internal_selectivity,
    JOIN = pg_catalog.contjoinsel);

CREATE OPERATOR CLASS tfidf_doc_ops DEFAULT FOR TYPE tfidf_doc USING tfidf AS
    OPERATOR 1 @~ (tfidf_doc, bytea);

-- Searches. A tfidf_query takes the place of a term, an analyzer and a weighting.

CREATE TYPE tfidf_query;

CREATE FUNCTION tfidf_query_in(cstring)
RETURNS tfidf_query
AS 'MODULE_PATHNAME', 'tfidf_query_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_query_in(cstring) IS
    'reads a search from JSON';

CREATE FUNCTION tfidf_query_out(tfidf_query)
RETURNS cstring
AS 'MODULE_PATHNAME', 'tfidf_query_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_query_out(tfidf_query) IS
    'writes a search as JSON';

CREATE FUNCTION tfidf_query_recv(internal)
RETURNS tfidf_query
AS 'MODULE_PATHNAME', 'tfidf_query_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_query_recv(internal) IS
    'reads and checks the binary form of a search';

CREATE FUNCTION tfidf_query_send(tfidf_query)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_query_send(tfidf_query) IS
    'the binary form of a search';

CREATE TYPE tfidf_query (
    INPUT = tfidf_query_in, OUTPUT = tfidf_query_out,
    RECEIVE = tfidf_query_recv, SEND = tfidf_query_send,
    INTERNALLENGTH = VARIABLE, STORAGE = extended);
COMMENT ON TYPE tfidf_query IS 'what a person has typed into a search box, and how to take it';

CREATE FUNCTION tfidf_search(
    typed text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'bm25',
    match text DEFAULT 'all',
    prefix boolean DEFAULT false,
    typos boolean DEFAULT false,
    loose boolean DEFAULT true,
    synonyms jsonb DEFAULT NULL)
RETURNS tfidf_query
AS 'MODULE_PATHNAME', 'tfidf_search' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_search(text, text, text, text, boolean, boolean, boolean, jsonb) IS
    'the search that a person has typed';

CREATE FUNCTION tfidf(query tfidf_query, doc text)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(tfidf_query, text) IS
    'the score of a search in a document, against its column';

CREATE FUNCTION tfidf(query tfidf_query, doc text, model tfidf_model)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_search_score' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(tfidf_query, text, tfidf_model) IS
    'the score of a search in a document, against a model';

CREATE FUNCTION tfidf_explain(query tfidf_query, doc text)
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(tfidf_query, text) IS
    'the parts of a score, a row for each word, against its column';

CREATE FUNCTION tfidf_explain(query tfidf_query, doc text, model tfidf_model)
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_search_explain' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(tfidf_query, text, tfidf_model) IS
    'the parts of a score, a row for each word, against a model';

CREATE FUNCTION tfidf_contains(query tfidf_query, doc text)
RETURNS boolean
AS 'MODULE_PATHNAME', 'tfidf_search_contains' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_contains(tfidf_query, text) IS
    'whether a document matches a search';

CREATE FUNCTION tfidf_internal_doc_freq(bigint, tfidf_query, text)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_search_doc_freq' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_doc_freq(bigint, tfidf_query, text) IS
    'Internal: counts one document if it matches';

CREATE AGGREGATE tfidf_doc_freq(query tfidf_query, doc text) (
    SFUNC = tfidf_internal_doc_freq, STYPE = bigint, INITCOND = '0',
    COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE tfidf_doc_freq(tfidf_query, text) IS
    'the number of documents that match a search';

CREATE FUNCTION tfidf(query tfidf_query, doc tfidf_doc)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(tfidf_query, tfidf_doc) IS
    'the score of a search in a document, against its column';

CREATE FUNCTION tfidf(query tfidf_query, doc tfidf_doc, model tfidf_model)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_search_score' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(tfidf_query, tfidf_doc, tfidf_model) IS
    'the score of a search in a document, against a model';

CREATE FUNCTION tfidf_explain(query tfidf_query, doc tfidf_doc)
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(tfidf_query, tfidf_doc) IS
    'the parts of a score, a row for each word, against its column';

CREATE FUNCTION tfidf_explain(query tfidf_query, doc tfidf_doc, model tfidf_model)
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_search_explain' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(tfidf_query, tfidf_doc, tfidf_model) IS
    'the parts of a score, a row for each word, against a model';

CREATE FUNCTION tfidf_contains(query tfidf_query, doc tfidf_doc)
RETURNS boolean
AS 'MODULE_PATHNAME', 'tfidf_search_contains' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_contains(tfidf_query, tfidf_doc) IS
    'whether a document matches a search';

CREATE FUNCTION tfidf_internal_doc_freq(bigint, tfidf_query, tfidf_doc)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_search_doc_freq' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_doc_freq(bigint, tfidf_query, tfidf_doc) IS
    'Internal: counts one document if it matches';

CREATE AGGREGATE tfidf_doc_freq(query tfidf_query, doc tfidf_doc) (
    SFUNC = tfidf_internal_doc_freq, STYPE = bigint, INITCOND = '0',
    COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE tfidf_doc_freq(tfidf_query, tfidf_doc) IS
    'the number of documents that match a search';

CREATE FUNCTION tfidf_headline(
    query tfidf_query,
    doc text,
    max_words bigint DEFAULT 30,
    start_sel text DEFAULT '<mark>',
    stop_sel text DEFAULT '</mark>',
    escape boolean DEFAULT true)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_search_headline' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_headline(tfidf_query, text, bigint, text, text, boolean) IS
    'the passage of a document that best matches a search, with the matches marked';

CREATE FUNCTION tfidf_complete(typed text, model tfidf_model, top bigint DEFAULT 10)
RETURNS TABLE (suggestion text, count bigint)
AS 'MODULE_PATHNAME', 'tfidf_complete' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_complete(text, tfidf_model, bigint) IS
    'a search with its last word finished, from a corpus''s spellings';

CREATE FUNCTION tfidf_suggest(typed text, model tfidf_model)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_suggest' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_suggest(text, tfidf_model) IS
    'a search with its unknown words corrected, from a corpus''s spellings';

-- For plans

CREATE FUNCTION tfidf_internal_fixed(query tfidf_query)
RETURNS tfidf_query
AS 'MODULE_PATHNAME', 'tfidf_internal_fixed' LANGUAGE c STABLE PARALLEL SAFE
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_internal_fixed(tfidf_query) IS
    'internal: stands for a search that may be the same for the whole statement';

CREATE FUNCTION tfidf_internal_analyzer_of(query tfidf_query)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_internal_analyzer_of' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_analyzer_of(tfidf_query) IS
    'internal: the analyzer of a search';

CREATE FUNCTION tfidf_internal_all_terms(query tfidf_query)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_search_matches' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_all_terms(tfidf_query) IS
    'internal: tfidf_contains as an index condition';

CREATE FUNCTION tfidf_internal_scoring_terms(query tfidf_query, model tfidf_model)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_search_scores' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_scoring_terms(tfidf_query, tfidf_model) IS
    'internal: a score above 0 as an index condition';

CREATE FUNCTION tfidf_internal_ranking(
    query tfidf_query,
    model tfidf_model,
    expected bigint,
    internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_search_ranking' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_ranking(tfidf_query, tfidf_model, bigint, internal) IS
    'internal: what an ordered scan ranks by';

CREATE FUNCTION tfidf_internal_docs_with(query tfidf_query, indexes regclass[], internal)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_search_docs' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION tfidf_internal_docs_with(tfidf_query, regclass[], internal) IS
    'internal: tfidf_doc_freq, from one index on each table of its corpus';
