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
