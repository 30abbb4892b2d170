CREATE FUNCTION tfidf_internal_count(internal, text)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, text) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_count(internal, text, text)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, text, text) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_count(internal, text[])
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, text[]) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_count(internal, text, text, text, text)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, text, text, text, text) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_count(internal, text[], text, text, text)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_count_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_count(internal, text[], text, text, text) IS
    'Internal: counts one document';

CREATE FUNCTION tfidf_internal_merge(internal, tfidf_model)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_merge' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION tfidf_internal_merge(internal, tfidf_model) IS
    'Internal: adds one model';

CREATE FUNCTION tfidf_internal_combine(internal, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_combine(internal, internal) IS
    'Internal: adds another process''s counts';

CREATE FUNCTION tfidf_internal_serialize(internal)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_finish' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_serialize(internal) IS
    'Internal: counts, to send to another process';

CREATE FUNCTION tfidf_internal_deserialize(bytea, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_deserialize(bytea, internal) IS
    'Internal: counts from another process';

CREATE FUNCTION tfidf_internal_finish(internal)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_internal_finish' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_finish(internal) IS
    'Internal: the model of the counts';

-- Hash aggregation admits groups by SSPACE, before it knows how far they will grow.

CREATE AGGREGATE tfidf_agg(doc text) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_agg(text) IS
    'the model of a corpus';

CREATE AGGREGATE tfidf_agg(doc text, analyzer text) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_agg(text, text) IS
    'the model of a corpus, under an analyzer';

CREATE AGGREGATE tfidf_agg(doc text[]) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_agg(text[]) IS
    'the model of a corpus that is already cut into terms';

CREATE AGGREGATE tfidf_merge(model tfidf_model) (
    SFUNC = tfidf_internal_merge, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_merge(tfidf_model) IS
    'the model of several corpora together';

CREATE AGGREGATE tfidf_internal_excerpt(doc text, analyzer text, term text, weighting text) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_internal_excerpt(text, text, text, text) IS
    'Internal: as much of a model as scoring one query needs';

CREATE AGGREGATE tfidf_internal_excerpt(doc text[], analyzer text, term text, weighting text) (
    SFUNC = tfidf_internal_count, STYPE = internal, SSPACE = 32768, FINALFUNC = tfidf_internal_finish,
    COMBINEFUNC = tfidf_internal_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_serialize, DESERIALFUNC = tfidf_internal_deserialize);
COMMENT ON AGGREGATE tfidf_internal_excerpt(text[], text, text, text) IS
    'Internal: as much of a model as scoring one query needs';

CREATE FUNCTION tfidf_internal_doc_freq(bigint, text, text)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_doc_freq' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_doc_freq(bigint, text, text) IS
    'Internal: counts one document if it has the term';

CREATE AGGREGATE tfidf_doc_freq(term text, doc text) (
    SFUNC = tfidf_internal_doc_freq, STYPE = bigint, INITCOND = '0',
    COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE tfidf_doc_freq(text, text) IS
    'the number of documents that contain a term';

CREATE FUNCTION tfidf_internal_doc_freq(bigint, text, text, text)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_internal_doc_freq' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_internal_doc_freq(bigint, text, text, text) IS
    'Internal: counts one document if it has the term';

CREATE AGGREGATE tfidf_doc_freq(term text, doc text, analyzer text) (
    SFUNC = tfidf_internal_doc_freq, STYPE = bigint, INITCOND = '0',
    COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE tfidf_doc_freq(text, text, text) IS
    'the number of documents that contain a term';
