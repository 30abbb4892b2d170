-- The index. Queries name none of its operators: the planner puts them in. A function that takes
-- an `internal` is one that only a plan may call.

CREATE FUNCTION tfidf_internal_handler(internal)
RETURNS index_am_handler
AS 'MODULE_PATHNAME', 'tfidf_internal_handler' LANGUAGE c;
COMMENT ON FUNCTION tfidf_internal_handler(internal) IS
    'internal: the handler of the index access method';

CREATE ACCESS METHOD tfidf TYPE INDEX HANDLER tfidf_internal_handler;
COMMENT ON ACCESS METHOD tfidf IS
    'ranks and filters by tfidf, and supplies its statistics';

-- Filtering

CREATE FUNCTION tfidf_internal_all_terms(term text, analyzer text)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_all_terms' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_all_terms(text, text) IS
    'internal: tfidf_contains as an index condition';

CREATE FUNCTION tfidf_internal_scoring_terms(term text, model tfidf_model, weighting text)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_scoring_terms' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_scoring_terms(text, tfidf_model, text) IS
    'internal: a score above 0 as an index condition';

CREATE FUNCTION tfidf_internal_matches(doc text, condition bytea)
RETURNS boolean
AS 'MODULE_PATHNAME', 'tfidf_internal_matches' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_matches(text, bytea) IS
    'internal: whether a document meets an index condition';

CREATE FUNCTION tfidf_internal_selectivity(internal, oid, internal, integer)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_selectivity' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_selectivity(internal, oid, internal, integer) IS
    'internal: the share of rows that meet an index condition';

CREATE OPERATOR @~ (
    LEFTARG = text,
    RIGHTARG = bytea,
    FUNCTION = tfidf_internal_matches,
    RESTRICT = tfidf_internal_selectivity,
    JOIN = pg_catalog.contjoinsel);

-- Ranking

CREATE FUNCTION tfidf_internal_ranking(
    term text,
    model tfidf_model,
    weighting text,
    expected bigint,
    internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_ranking' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_ranking(text, tfidf_model, text, bigint, internal) IS
    'internal: what an ordered scan ranks by';

CREATE FUNCTION tfidf_internal_distance(doc text, ranking internal)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_distance' LANGUAGE c STABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_distance(text, internal) IS
    'internal: the score negated, which an ordered scan ascends by';

CREATE OPERATOR <@~> (LEFTARG = text, RIGHTARG = internal, FUNCTION = tfidf_internal_distance);

CREATE OPERATOR CLASS tfidf_ops DEFAULT FOR TYPE text USING tfidf AS
    OPERATOR 1 @~ (text, bytea),
    OPERATOR 2 <@~> (text, internal) FOR ORDER BY pg_catalog.float_ops;

-- Statistics

CREATE FUNCTION tfidf_internal_statistics(
    term text,
    analyzer text,
    weighting text,
    indexes regclass[],
    by_row boolean,
    internal)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_internal_statistics' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION tfidf_internal_statistics(text, text, text, regclass[], boolean, internal) IS
    'internal: the model that a term needs, from one index on each table of its corpus';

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

CREATE FUNCTION tfidf_index_info(index regclass)
RETURNS TABLE (analyzer text, exact boolean, segments bigint, entries bigint, docs bigint,
    dead_entries bigint, pending_entries bigint, pending_bytes bigint, merging boolean,
    used_pages bigint, reserved_pages bigint, free_pages bigint,
    heap_pages bigint, heap_pages_to_check bigint)
AS 'MODULE_PATHNAME', 'tfidf_index_info' LANGUAGE c STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION tfidf_index_info(regclass) IS
    'the size and state of a tfidf index';

CREATE FUNCTION tfidf_index_check(index regclass)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_index_check' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION tfidf_index_check(regclass) IS
    'verifies a tfidf index against its table, and gives the number of rows compared';
