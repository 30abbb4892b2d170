-- The planner's side. The overloads without a model never run: see src/pg/planner/.

CREATE FUNCTION tfidf_support(internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_support' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_support(internal) IS
    'Internal: finds the corpus, and the index';

CREATE FUNCTION tfidf_support_once(internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_support_once' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_support_once(internal) IS
    'Internal: runs a call on subqueries once a statement';

CREATE FUNCTION tfidf_internal_enter(internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_enter' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_enter(internal) IS
    'Internal: starts the error context of reading a corpus';

CREATE FUNCTION tfidf_internal_leave(internal, anyelement)
RETURNS anyelement
AS 'MODULE_PATHNAME', 'tfidf_internal_leave' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_leave(internal, anyelement) IS
    'Internal: ends the error context of reading a corpus';
