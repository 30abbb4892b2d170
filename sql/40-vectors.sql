CREATE FUNCTION tfidf_vector(doc text, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_vector(text, tfidf_model, text) IS
    'the weights of a document''s terms';

CREATE FUNCTION tfidf_vector(doc text[], model tfidf_model, weighting text DEFAULT 'classic')
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_vector(text[], tfidf_model, text) IS
    'the weights of the terms in an array';

CREATE FUNCTION tfidf_entries(vector tfidf_vector)
RETURNS TABLE (feature integer, weight float8)
AS 'MODULE_PATHNAME', 'tfidf_entries' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50 ROWS 30;
COMMENT ON FUNCTION tfidf_entries(tfidf_vector) IS
    'the features of a vector that are not zero, heaviest first';

CREATE FUNCTION tfidf_libsvm(vector tfidf_vector)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_libsvm' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_libsvm(tfidf_vector) IS
    'a vector as a line of a LIBSVM file, without the label';

CREATE FUNCTION tfidf_cosine(a tfidf_vector, b tfidf_vector)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_cosine' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION tfidf_cosine(tfidf_vector, tfidf_vector) IS
    'the cosine of two vectors';

CREATE FUNCTION tfidf_similarity(
    query text,
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_similarity(text, text, text, text) IS
    'the cosine of two texts, against the document''s column';

CREATE FUNCTION tfidf_similarity(
    query text,
    doc text,
    model tfidf_model,
    weighting text DEFAULT 'classic')
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_similarity' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_similarity(text, text, tfidf_model, text) IS
    'the cosine of two texts, against a model';

CREATE FUNCTION tfidf_vector_from(features bigint[], weights float8[], model tfidf_model)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector_from' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_vector_from(bigint[], float8[], tfidf_model) IS
    'the vector that gives these features of a model these weights';

CREATE FUNCTION tfidf_dot(a tfidf_vector, b tfidf_vector)
RETURNS float8
AS 'MODULE_PATHNAME', 'tfidf_dot' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION tfidf_dot(tfidf_vector, tfidf_vector) IS
    'the dot product of two vectors';

CREATE FUNCTION tfidf_internal_sum_add(internal, tfidf_vector)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_add' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20;
COMMENT ON FUNCTION tfidf_internal_sum_add(internal, tfidf_vector) IS
    'Internal: adds one vector';

CREATE FUNCTION tfidf_internal_sum_combine(internal, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_sum_combine(internal, internal) IS
    'Internal: adds another process''s sums';

CREATE FUNCTION tfidf_internal_sum_serialize(internal)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_sum_serialize(internal) IS
    'Internal: sums, to send to another process';

CREATE FUNCTION tfidf_internal_sum_deserialize(bytea, internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'tfidf_internal_sum_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_internal_sum_deserialize(bytea, internal) IS
    'Internal: sums from another process';

CREATE FUNCTION tfidf_internal_sum(internal)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_internal_sum' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_sum(internal) IS
    'Internal: the vector of the sums';

CREATE FUNCTION tfidf_internal_avg(internal)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_internal_avg' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_avg(internal) IS
    'Internal: the vector of the means';

CREATE AGGREGATE sum(tfidf_vector) (
    SFUNC = tfidf_internal_sum_add, STYPE = internal, SSPACE = 16384, FINALFUNC = tfidf_internal_sum,
    COMBINEFUNC = tfidf_internal_sum_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_sum_serialize, DESERIALFUNC = tfidf_internal_sum_deserialize);
COMMENT ON AGGREGATE sum(tfidf_vector) IS
    'the sum of vectors';

CREATE AGGREGATE avg(tfidf_vector) (
    SFUNC = tfidf_internal_sum_add, STYPE = internal, SSPACE = 16384, FINALFUNC = tfidf_internal_avg,
    COMBINEFUNC = tfidf_internal_sum_combine, PARALLEL = SAFE,
    SERIALFUNC = tfidf_internal_sum_serialize, DESERIALFUNC = tfidf_internal_sum_deserialize);
COMMENT ON AGGREGATE avg(tfidf_vector) IS
    'the mean of vectors: their centroid';

CREATE FUNCTION tfidf_table(
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(text, text, text) IS
    'the parts of a document''s weights, a row for each term, against its column';

CREATE FUNCTION tfidf_table(doc text, model tfidf_model, weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_table' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(text, tfidf_model, text) IS
    'the parts of a document''s weights, a row for each term, against a model';

CREATE FUNCTION tfidf_table(doc text[], weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_internal_no_corpus' LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 30
SUPPORT tfidf_support;
COMMENT ON FUNCTION tfidf_table(text[], text) IS
    'the parts of a document''s weights, a row for each term, against its column';

CREATE FUNCTION tfidf_table(doc text[], model tfidf_model, weighting text DEFAULT 'classic')
RETURNS TABLE (term text, count bigint, length bigint, tf float8,
    doc_freq bigint, docs bigint, idf float8, score float8)
AS 'MODULE_PATHNAME', 'tfidf_table_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 ROWS 30;
COMMENT ON FUNCTION tfidf_table(text[], tfidf_model, text) IS
    'the parts of a document''s weights, a row for each term, against a model';
