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
