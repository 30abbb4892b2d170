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
