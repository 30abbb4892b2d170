-- The dashboard's reports. Each is a function of the filters, which so apply before anything is counted.
-- reports.py has made the table `loaded (body, grouped, day)` and the function `analyzer()`.

-- A row for each distinct text, with every group that has a copy and the day of the first copy.
-- They are in the order of a hash, so that the first few with a word are a fair sample.
CREATE TABLE texts AS
SELECT (row_number() OVER (ORDER BY md5(body)))::int AS id, day, groups, body
FROM (SELECT min(body) AS body, min(day) AS day,
             array_agg(DISTINCT coalesce(grouped, '(none)')) AS groups
      FROM loaded WHERE body IS NOT NULL
      GROUP BY regexp_replace(body, '[\s\u00a0]+', ' ', 'g')) AS distinct_texts;
DROP TABLE loaded;
ALTER TABLE texts ADD PRIMARY KEY (id);

-- NULL leaves a filter off. `until` is the first day that is left out.
CREATE TYPE filters AS (search text, groups text[], since date, until date);

-- Filters arrive as JSON in hexadecimal, so that nothing a user types is read as SQL or as a template.
CREATE FUNCTION decoded(hex text) RETURNS filters STABLE
RETURN jsonb_populate_record(NULL::filters, convert_from(decode(hex, 'hex'), 'UTF8')::jsonb);

CREATE FUNCTION search(f filters) RETURNS tfidf_query IMMUTABLE PARALLEL SAFE
RETURN tfidf_search(f.search, analyzer());

-- `passes` is inlined. Planned anew for each call, a report keeps only the filters that are on, and the
-- index serves them.
SET plan_cache_mode = force_custom_plan;
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET plan_cache_mode FROM CURRENT', current_database()); END $$;

CREATE FUNCTION passes(f filters, body text, groups text[], day date) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN (f.search IS NULL OR tfidf_contains(search(f), body))
   AND (f.groups IS NULL OR groups && f.groups)
   AND (f.since IS NULL OR day >= f.since)
   AND (f.until IS NULL OR day < f.until);

CREATE FUNCTION model(f filters) RETURNS tfidf_model STABLE LANGUAGE plpgsql AS $$ BEGIN
    RETURN (SELECT tfidf_agg(body, analyzer()) FROM texts WHERE passes(f, body, groups, day));
END $$;

-- The last day, and a unit of time that cuts the days into a chart's worth of periods.
CREATE FUNCTION span(f filters, OUT last date, OUT unit text) STABLE LANGUAGE plpgsql AS $$ BEGIN
    SELECT max(day), CASE WHEN max(day) - min(day) <= 31 THEN 'day'
                          WHEN max(day) - min(day) <= 183 THEN 'week'
                          WHEN max(day) - min(day) <= 3653 THEN 'month' ELSE 'year' END
    INTO last, unit FROM texts WHERE passes(f, body, groups, day);
END $$;

-- Superset draws a cell as HTML if it looks like HTML, so every cell of text is made HTML.
CREATE FUNCTION cell(html text) RETURNS text IMMUTABLE RETURN '<span>' || html || '</span>';
CREATE FUNCTION escaped(plain text) RETURNS text IMMUTABLE
RETURN replace(replace(replace(plain, '&', '&amp;'), '<', '&lt;'), '>', '&gt;');

CREATE FUNCTION sentences(body text) RETURNS SETOF text IMMUTABLE LANGUAGE sql AS $body$
    SELECT btrim(regexp_replace(sentence, '\s+', ' ', 'g'))
    FROM regexp_split_to_table(body, $$(?x)
          (?<= [.!?…] | [.!?…]["”')] )                            # a stop,
          (?<! \m(?:Mr|Mrs|Ms|Dr|St|vs|e\.g|i\.e|[A-Z])\. ) \s+   # unless it ends an abbreviation
        | (?<= [。！？] )
        | \n\s*\n | \n(?! \s*[a-z] )                              # a line that does not run on
        $$) AS part,
        -- Thai ends a sentence with a space, and some clauses too, so only a long run is cut there.
        regexp_split_to_table(part, CASE WHEN length(part) > 200 THEN '(?<=[ก-๎])\s+(?=[ก-ไ])' ELSE '$^' END)
            AS sentence
$body$;

-- Two sentences that hold the word and are unlike each other. About 80 characters say something and fit a row.
CREATE FUNCTION quotes(f filters, word text) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
    RETURN (
        WITH sample AS (
            SELECT body FROM texts WHERE tfidf_contains(word, body, analyzer()) AND passes(f, body, groups, day)
            ORDER BY id LIMIT 12
        ), ranked AS (
            SELECT sentence, row_number() OVER best AS place,
                   tfidf_duplicates(sentence, threshold => 0.5) OVER best AS kind
            FROM sample, sentences(body) AS sentence
            WHERE tfidf_contains(word, sentence, analyzer())
            WINDOW best AS (ORDER BY abs(ln(greatest(length(sentence), 1) / 80.0)), sentence)
        )
        SELECT cell(string_agg(tfidf_headline(word, sentence, analyzer(), max_words => 200), '<br>' ORDER BY kind))
        FROM (SELECT DISTINCT ON (kind) kind, sentence FROM ranked WHERE kind <= 2 ORDER BY kind, place) AS two);
END $$;

CREATE FUNCTION group_sizes(f filters) RETURNS TABLE (name text, texts bigint) STABLE LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY
    SELECT one, count(*) FROM texts, unnest(groups) AS one
    WHERE passes(f, body, groups, day) AND (f.groups IS NULL OR one = ANY (f.groups))
    GROUP BY one ORDER BY count(*) DESC, one;
END $$;

CREATE FUNCTION volume(f filters) RETURNS TABLE (period date, texts bigint) STABLE LANGUAGE plpgsql AS $$
DECLARE
    unit text := (span(f)).unit;
BEGIN
    RETURN QUERY
    SELECT date_trunc(unit, day::timestamp)::date, sum(count)::bigint
    FROM (SELECT day, count(*) FROM texts WHERE passes(f, body, groups, day) AND day IS NOT NULL GROUP BY day) days
    GROUP BY 1 ORDER BY 1;
END $$;

CREATE FUNCTION common(f filters, top int) RETURNS TABLE (word text, texts bigint) STABLE
BEGIN ATOMIC
    SELECT label, doc_freq FROM tfidf_terms(model(f), top => top);
END;

-- The texts of the last day, week, month or year.
CREATE FUNCTION latest(f filters) RETURNS filters STABLE BEGIN ATOMIC
    SELECT ROW(f.search, f.groups, (last + 1 - ('1 ' || unit)::interval)::date, f.until)::filters FROM span(f);
END;

-- Some of thousands of words always rise by chance, hence the strict test.
CREATE FUNCTION rising(f filters)
RETURNS TABLE (word text, texts bigint, before bigint, score float8, recent filters) STABLE
BEGIN ATOMIC
    SELECT label, doc_freq, background_doc_freq, score, recent
    FROM latest(f) AS recent,
         tfidf_distinctive(model(recent), model((f.search, f.groups, f.since, recent.since)),
                           top => 6, min_df => 4)
    WHERE p_value < 0.00001 AND recent.since IS NOT NULL;
END;

-- Follows the rising words or, if there are none, the commonest.
CREATE FUNCTION trend(f filters) RETURNS TABLE (period date, word text, share float8) STABLE LANGUAGE plpgsql AS $$
DECLARE
    unit text := (span(f)).unit;
    words text[] := ARRAY(SELECT r.word FROM rising(f) r LIMIT 4);
    periods date[];
    totals bigint[];
BEGIN
    IF words = '{}' THEN
        words := ARRAY(SELECT c.word FROM common(f, 4) c);
    END IF;
    SELECT array_agg(v.period), array_agg(v.texts) INTO periods, totals FROM volume(f) v;
    FOREACH word IN ARRAY words LOOP
        RETURN QUERY
        SELECT start, word, coalesce(count, 0)::float8 / total
        FROM unnest(periods, totals) AS every (start, total)
        LEFT JOIN (SELECT date_trunc(unit, day::timestamp)::date AS start, count(*) FROM texts
                   WHERE tfidf_contains(word, body, analyzer()) AND passes(f, body, groups, day)
                   GROUP BY 1) AS mentions USING (start);
    END LOOP;
END $$;

-- Each of the largest groups against all other texts, those of the groups that are not chosen included.
CREATE FUNCTION apart(f filters)
RETURNS TABLE (name text, word text, texts bigint, elsewhere bigint, score float8, within filters)
STABLE LANGUAGE plpgsql AS $$
DECLARE
    whole tfidf_model := model((f.search, NULL, f.since, f.until));
    names text[] := ARRAY(SELECT g.name FROM group_sizes(f) g LIMIT 6);
    part tfidf_model;
BEGIN
    FOREACH name IN ARRAY names LOOP
        within := (f.search, ARRAY[name], f.since, f.until);
        part := model(within);
        RETURN QUERY
        SELECT name, d.label, d.doc_freq, d.background_doc_freq, d.score, within
        FROM tfidf_distinctive(part, tfidf_subtract(whole, part), top => 12 / cardinality(names)) d;
    END LOOP;
END $$;

-- The best matches or, with nothing to match, the newest texts.
CREATE FUNCTION matches(f filters) RETURNS TABLE (score float8, posted date, names text[], passage text)
STABLE LANGUAGE plpgsql AS $$ BEGIN
    IF f.search IS NULL THEN
        RETURN QUERY
        SELECT 0::float8, day, groups, tfidf_headline('', body, analyzer(), max_words => 40)
        FROM texts WHERE passes(f, body, groups, day) ORDER BY day DESC NULLS LAST, id LIMIT 20;
    ELSE
        RETURN QUERY
        SELECT tfidf(search(f), body), day, groups, tfidf_headline(search(f), body, max_words => 40)
        FROM texts WHERE passes(f, body, groups, day) ORDER BY 1 DESC, id LIMIT 20;
    END IF;
END $$;

-- What the filters offer.
CREATE TABLE group_choices AS SELECT name AS groups FROM group_sizes(NULL);
