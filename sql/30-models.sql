CREATE FUNCTION tfidf_docs(model tfidf_model)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_docs' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_docs(tfidf_model) IS
    'the number of documents in a model';

CREATE FUNCTION tfidf_df(term text, model tfidf_model)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_df' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_df(text, tfidf_model) IS
    'the number of documents in a model that have a term';

CREATE FUNCTION tfidf_idf(term text, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_idf' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_idf(text, tfidf_model, text) IS
    'the inverse document frequency of a term';

CREATE FUNCTION tfidf_terms(
    model tfidf_model,
    weighting text DEFAULT 'classic',
    top bigint DEFAULT NULL)
RETURNS TABLE (term text, label text, feature integer, doc_freq bigint, count bigint, idf float8)
AS 'MODULE_PATHNAME', 'tfidf_terms' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000 ROWS 1000
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_terms(tfidf_model, text, bigint) IS
    'the terms of a model, those in the most documents first';

CREATE FUNCTION tfidf_prune(
    model tfidf_model,
    min_df float8 DEFAULT NULL,
    max_df float8 DEFAULT NULL,
    max_terms bigint DEFAULT NULL)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_prune' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_prune(tfidf_model, float8, float8, bigint) IS
    'a model without its rarest or commonest terms';

CREATE FUNCTION tfidf_subtract(model tfidf_model, part tfidf_model)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_subtract' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_subtract(tfidf_model, tfidf_model) IS
    'a model without some of its documents';
