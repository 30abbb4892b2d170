CREATE FUNCTION tfidf(
    term text,
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(text, text, text, text) IS
    'the score of a term or query in a document, against its column';

CREATE FUNCTION tfidf(term text, doc text, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_score' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(text, text, tfidf_model, text) IS
    'the score of a term or query in a document, against a model';

CREATE FUNCTION tfidf(term text, doc text[], weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf(text, text[], text) IS
    'the score of a term or query in a document, against its column';

CREATE FUNCTION tfidf(term text, doc text[], model tfidf_model, weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_score_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf(text, text[], tfidf_model, text) IS
    'the score of a term or query in a document, against a model';

CREATE FUNCTION tfidf_explain(
    term text,
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(text, text, text, text) IS
    'the parts of a score, a row for each term, against its column';

CREATE FUNCTION tfidf_explain(
    term text,
    doc text,
    model tfidf_model,
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_explain' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(text, text, tfidf_model, text) IS
    'the parts of a score, a row for each term, against a model';

CREATE FUNCTION tfidf_explain(term text, doc text[], weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 2
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_explain(text, text[], text) IS
    'the parts of a score, a row for each term, against its column';

CREATE FUNCTION tfidf_explain(
    term text,
    doc text[],
    model tfidf_model,
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_explain_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 ROWS 2;
COMMENT ON FUNCTION tfidf_explain(text, text[], tfidf_model, text) IS
    'the parts of a score, a row for each term, against a model';

CREATE FUNCTION tfidf_contains(term text, doc text, analyzer text DEFAULT 'standard')
RETURNS boolean
AS 'MODULE_PATHNAME', 'tfidf_contains' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_contains(text, text, text) IS
    'whether a document has every term of a query';
