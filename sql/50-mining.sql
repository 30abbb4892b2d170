CREATE FUNCTION tfidf_keywords(
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic',
    top bigint DEFAULT 10)
RETURNS TABLE (term text, label text, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_keywords(text, text, text, bigint) IS
    'the highest-scoring terms of a document, against its column';

CREATE FUNCTION tfidf_keywords(
    doc text,
    model tfidf_model,
    weighting text DEFAULT 'classic',
    top bigint DEFAULT 10)
RETURNS TABLE (term text, label text, score float8)
AS 'MODULE_PATHNAME', 'tfidf_keywords' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_keywords(text, tfidf_model, text, bigint) IS
    'the highest-scoring terms of a document, against a model';

CREATE FUNCTION tfidf_keyphrases(doc text, analyzer text DEFAULT 'standard', top bigint DEFAULT 10)
RETURNS TABLE (phrase text, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 300 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_keyphrases(text, text, bigint) IS
    'the key phrases of a document as it writes them, against its column';

CREATE FUNCTION tfidf_keyphrases(doc text, model tfidf_model, top bigint DEFAULT 10)
RETURNS TABLE (phrase text, score float8)
AS 'MODULE_PATHNAME', 'tfidf_keyphrases' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 300 ROWS 10
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_keyphrases(text, tfidf_model, bigint) IS
    'the key phrases of a document as it writes them, against a model';

CREATE FUNCTION tfidf_phrases(model tfidf_model, top bigint DEFAULT 100, min_count bigint DEFAULT 5)
RETURNS TABLE (phrase text, count bigint, score float8)
AS 'MODULE_PATHNAME', 'tfidf_phrases' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10000 ROWS 100;
COMMENT ON FUNCTION tfidf_phrases(tfidf_model, bigint, bigint) IS
    'the n-grams of a model whose words belong together';

CREATE FUNCTION tfidf_distinctive(
    model tfidf_model,
    background tfidf_model,
    top bigint DEFAULT 20,
    min_df bigint DEFAULT 2)
RETURNS TABLE (term text, label text, doc_freq bigint, background_doc_freq bigint,
    lift float8, score float8, p_value float8)
AS 'MODULE_PATHNAME', 'tfidf_distinctive' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10000 ROWS 20
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_distinctive(tfidf_model, tfidf_model, bigint, bigint) IS
    'the terms that set a group or a period apart from a background';

CREATE FUNCTION tfidf_headline(
    term text,
    doc text,
    analyzer text DEFAULT 'standard',
    max_words bigint DEFAULT 30,
    start_sel text DEFAULT '<mark>',
    stop_sel text DEFAULT '</mark>',
    escape boolean DEFAULT true)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_headline' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_headline(text, text, text, bigint, text, text, boolean) IS
    'the passage of a document that best matches a query, with the matches marked';
