CREATE FUNCTION tfidf_duplicates(
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'sublinear',
    threshold float8 DEFAULT 0.9)
RETURNS bigint
AS 'MODULE_PATHNAME', 'tfidf_duplicates' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE COST 500;
COMMENT ON FUNCTION tfidf_duplicates(text, text, text, float8) IS
    'the number of the group of near-duplicates that a row is in';

CREATE FUNCTION tfidf_neighbors(
    id anyelement,
    doc text,
    analyzer text DEFAULT 'standard',
    weighting text DEFAULT 'sublinear',
    top bigint DEFAULT 5,
    threshold float8 DEFAULT 0)
RETURNS anyarray
AS 'MODULE_PATHNAME', 'tfidf_neighbors' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE COST 2000;
COMMENT ON FUNCTION tfidf_neighbors(anyelement, text, text, text, bigint, float8) IS
    'the ids of the rows that are most like a row, best first';
