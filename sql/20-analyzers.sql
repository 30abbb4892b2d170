CREATE FUNCTION tfidf_analyzer(
    preset text DEFAULT 'standard',
    stem text DEFAULT NULL,
    stopwords text[] DEFAULT NULL,
    words text[] DEFAULT NULL,
    ngrams bigint DEFAULT NULL,
    char_ngrams bigint DEFAULT NULL,
    pattern text DEFAULT NULL,
    lowercase boolean DEFAULT NULL,
    unaccent boolean DEFAULT NULL,
    html boolean DEFAULT NULL,
    social boolean DEFAULT NULL,
    numbers boolean DEFAULT NULL,
    more_stopwords text[] DEFAULT NULL,
    replace jsonb DEFAULT NULL,
    revision bigint DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_analyzer' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_analyzer(text, text, text[], text[], bigint, bigint, text, boolean, boolean,
                                   boolean, boolean, boolean, text[], jsonb, bigint) IS
    'an analyzer: a preset with some of its settings changed';

CREATE FUNCTION tfidf_analyzer(
    preset text,
    stem boolean,
    stopwords text[] DEFAULT NULL,
    words text[] DEFAULT NULL,
    ngrams bigint DEFAULT NULL,
    char_ngrams bigint DEFAULT NULL,
    pattern text DEFAULT NULL,
    lowercase boolean DEFAULT NULL,
    unaccent boolean DEFAULT NULL,
    html boolean DEFAULT NULL,
    social boolean DEFAULT NULL,
    numbers boolean DEFAULT NULL,
    more_stopwords text[] DEFAULT NULL,
    replace jsonb DEFAULT NULL,
    revision bigint DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_analyzer_stem_flag' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_analyzer(text, boolean, text[], text[], bigint, bigint, text, boolean, boolean,
                                   boolean, boolean, boolean, text[], jsonb, bigint) IS
    'an analyzer, with the preset''s stemming on or off';

CREATE FUNCTION tfidf_internal_analyzer_1(
    preset text DEFAULT 'standard',
    stem text DEFAULT NULL,
    stopwords text[] DEFAULT NULL,
    words text[] DEFAULT NULL,
    ngrams bigint DEFAULT NULL,
    char_ngrams bigint DEFAULT NULL,
    pattern text DEFAULT NULL,
    lowercase boolean DEFAULT NULL,
    unaccent boolean DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_analyzer' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_internal_analyzer_1(text, text, text[], text[], bigint, bigint, text, boolean, boolean) IS
    'internal: tfidf_analyzer as release 0.1.0 declared it, for the views that call it';

CREATE FUNCTION tfidf_internal_analyzer_1(
    preset text,
    stem boolean,
    stopwords text[] DEFAULT NULL,
    words text[] DEFAULT NULL,
    ngrams bigint DEFAULT NULL,
    char_ngrams bigint DEFAULT NULL,
    pattern text DEFAULT NULL,
    lowercase boolean DEFAULT NULL,
    unaccent boolean DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_analyzer_stem_flag' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_internal_analyzer_1(text, boolean, text[], text[], bigint, bigint, text, boolean, boolean) IS
    'internal: tfidf_analyzer as release 0.1.0 declared it, for the views that call it';

CREATE FUNCTION tfidf_weighting(
    preset text DEFAULT 'classic',
    tf text DEFAULT NULL,
    idf text DEFAULT NULL,
    norm text DEFAULT NULL,
    epsilon float8 DEFAULT NULL,
    k1 float8 DEFAULT NULL,
    b float8 DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'tfidf_weighting' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20
SUPPORT tfidf_support_once;
COMMENT ON FUNCTION tfidf_weighting(text, text, text, text, float8, float8, float8) IS
    'a weighting: a preset with some of its parts changed';

CREATE FUNCTION tfidf_stopwords(language text)
RETURNS text[]
AS 'MODULE_PATHNAME', 'tfidf_stopwords' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION tfidf_stopwords(text) IS
    'the built-in stop words of a language';

CREATE FUNCTION tfidf_tokens(doc text, analyzer text DEFAULT 'standard')
RETURNS text[]
AS 'MODULE_PATHNAME', 'tfidf_tokens' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 50;
COMMENT ON FUNCTION tfidf_tokens(text, text) IS
    'the terms of a document, in order';
