\echo Use "CREATE EXTENSION tfidf" to load this file. \quit

-- Both types are stored uncompressed, so that a few terms can be read without fetching the rest.

CREATE TYPE tfidf_model;
CREATE TYPE tfidf_vector;

CREATE FUNCTION tfidf_model_in(cstring)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_model_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_model_in(cstring) IS
    'reads a model from JSON';

CREATE FUNCTION tfidf_model_out(tfidf_model)
RETURNS cstring
AS 'MODULE_PATHNAME', 'tfidf_model_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_model_out(tfidf_model) IS
    'writes a model as JSON';

CREATE FUNCTION tfidf_model_recv(internal)
RETURNS tfidf_model
AS 'MODULE_PATHNAME', 'tfidf_model_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_model_recv(internal) IS
    'reads and checks the binary form of a model';

CREATE FUNCTION tfidf_model_send(tfidf_model)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_model_send(tfidf_model) IS
    'the binary form of a model';

CREATE TYPE tfidf_model (
    INPUT = tfidf_model_in, OUTPUT = tfidf_model_out,
    RECEIVE = tfidf_model_recv, SEND = tfidf_model_send,
    INTERNALLENGTH = VARIABLE, STORAGE = external);
COMMENT ON TYPE tfidf_model IS 'the document frequencies of a corpus';

CREATE FUNCTION tfidf_vector_in(cstring)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_vector_in(cstring) IS
    'reads a vector from {feature:weight,...}/dimensions';

CREATE FUNCTION tfidf_vector_out(tfidf_vector)
RETURNS cstring
AS 'MODULE_PATHNAME', 'tfidf_vector_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_vector_out(tfidf_vector) IS
    'writes a vector as {feature:weight,...}/dimensions';

CREATE FUNCTION tfidf_vector_recv(internal)
RETURNS tfidf_vector
AS 'MODULE_PATHNAME', 'tfidf_vector_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_vector_recv(internal) IS
    'reads and checks the binary form of a vector';

CREATE FUNCTION tfidf_vector_send(tfidf_vector)
RETURNS bytea
AS 'MODULE_PATHNAME', 'tfidf_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION tfidf_vector_send(tfidf_vector) IS
    'the binary form of a vector';

CREATE TYPE tfidf_vector (
    INPUT = tfidf_vector_in, OUTPUT = tfidf_vector_out,
    RECEIVE = tfidf_vector_recv, SEND = tfidf_vector_send,
    INTERNALLENGTH = VARIABLE, STORAGE = external);
COMMENT ON TYPE tfidf_vector IS 'a sparse vector of term weights';

CREATE CAST (tfidf_model AS jsonb) WITH INOUT AS ASSIGNMENT;
CREATE CAST (jsonb AS tfidf_model) WITH INOUT AS ASSIGNMENT;

CREATE FUNCTION tfidf_internal_dense(tfidf_vector)
RETURNS real[]
AS 'MODULE_PATHNAME', 'tfidf_dense' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_internal_dense(tfidf_vector) IS
    'Internal: the cast of a vector to a dense array';

CREATE CAST (tfidf_vector AS real[]) WITH FUNCTION tfidf_internal_dense(tfidf_vector) AS ASSIGNMENT;
