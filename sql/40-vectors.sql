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
AS 'MODULE_PATHNAME', 'tfidf_similarity' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_similarity(text, text, tfidf_model, text) IS
    'the cosine of two texts, against a model';
