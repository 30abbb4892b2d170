-- What turns the objects of 0.1.0 into those of the NN-*.sql files. It drops nothing, since users'
-- views may depend on any of it.

-- The index is the model

CREATE FUNCTION tfidf_internal_model(analyzer text, indexes regclass[], deferred boolean, internal)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_internal_model' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION tfidf_internal_model(text, regclass[], boolean, internal) IS
    'internal: tfidf_agg, from one index on each table of its corpus';

CREATE FUNCTION tfidf_internal_docs_with(term text, analyzer text, indexes regclass[], internal)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_docs_with' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION tfidf_internal_docs_with(text, text, regclass[], internal) IS
    'internal: tfidf_doc_freq, from one index on each table of its corpus';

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
