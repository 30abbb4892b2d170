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
