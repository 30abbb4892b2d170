-- Makes the table `reviews`: 6,000 invented product reviews. README.md, beside this file, says how.
-- Run it with psql from the top of the repository.

BEGIN;

CREATE TEMP TABLE sentences (
    number serial, language text, about text, mood text, month int, sentence text
) ON COMMIT DROP;

ALTER TABLE sentences ALTER language SET DEFAULT 'english';
\copy sentences (about, mood, month, sentence) FROM 'demo/sentences/english.tsv' (HEADER, ENCODING 'UTF8')
ALTER TABLE sentences ALTER language SET DEFAULT 'thai';
\copy sentences (about, mood, month, sentence) FROM 'demo/sentences/thai.tsv' (HEADER, ENCODING 'UTF8')
ALTER TABLE sentences ALTER language SET DEFAULT 'vietnamese';
\copy sentences (about, mood, month, sentence) FROM 'demo/sentences/vietnamese.tsv' (HEADER, ENCODING 'UTF8')
CREATE INDEX ON sentences (language, about, mood, month);
ANALYZE sentences;

-- A number from 0 to sides - 1. Unlike random(), it is the same on every server.
CREATE FUNCTION pg_temp.roll(id int, purpose text, sides int) RETURNS int IMMUTABLE
RETURN ('x' || left(md5(id::text || purpose), 7))::bit(28)::int % sides;

CREATE FUNCTION pg_temp.pick(id int, purpose text, choices anyarray) RETURNS anyelement IMMUTABLE
LANGUAGE sql AS 'SELECT choices[1 + pg_temp.roll(id, purpose, cardinality(choices))]';

CREATE TABLE reviews (
    id int PRIMARY KEY,
    product text NOT NULL,
    category text NOT NULL,
    language text NOT NULL,  -- also the name of its analyzer
    stars int NOT NULL,
    posted date NOT NULL,
    body text NOT NULL
);

INSERT INTO reviews
WITH products (number, category, product) AS (
    VALUES (0, 'audio', 'Wireless earbuds'), (1, 'audio', 'Studio headphones'), (2, 'audio', 'Travel speaker'),
           (3, 'phones', 'Compact phone'), (4, 'phones', 'Camera phone'), (5, 'phones', 'Budget phone'),
           (6, 'kitchen', 'Glass kettle'), (7, 'kitchen', 'Rice cooker'), (8, 'kitchen', 'Blender'),
           (9, 'footwear', 'Trail shoes'), (10, 'footwear', 'Road shoes'), (11, 'footwear', 'Hiking boots')
), purchases AS MATERIALIZED (
    SELECT id, product, category,
           pg_temp.pick(id, 'language', '{english,english,english,thai,vietnamese}'::text[]) AS language,
           date '2026-01-01' + (id - 1) * 365 / 6000 AS posted
    FROM generate_series(1, 6000) AS id
    JOIN products ON number = pg_temp.roll(id, 'product', 12)
), rated AS MATERIALIZED (
    -- Half of the reviews that could mention an event of their month do, and it sets their stars.
    SELECT p.*, event.sentence AS event,
           pg_temp.pick(id, 'stars', CASE event.mood WHEN 'bad' THEN '{1,1,2}'::int[]
                                                     WHEN 'good' THEN '{4,5}'
                                                     ELSE '{1,1,2,3,3,4,4,4,5,5,5,5,5}' END) AS stars
    FROM purchases p
    LEFT JOIN LATERAL (
        SELECT mood, sentence FROM sentences s
        WHERE s.language = p.language AND about IN (product, category, 'shop')
          AND month = extract(month FROM posted)::int AND pg_temp.roll(id, 'event', 2) = 0
        ORDER BY md5(id || sentence) COLLATE "C" LIMIT 1
    ) event ON true
), slots AS MATERIALIZED (
    -- The more stars, the likelier each sentence is to be praise.
    SELECT id, language, place, subjects,
           CASE WHEN place = 6 AND stars = 3 THEN 'mixed'
                WHEN place = 6 AND stars > 3 THEN 'good'
                WHEN place < 6 AND pg_temp.roll(id, 'mood' || place, 100) < (ARRAY[0, 20, 50, 85, 100])[stars]
                THEN 'good' ELSE 'bad' END AS mood
    FROM rated, LATERAL (
        VALUES (2, 100, ARRAY[product, category]), (3, 80, ARRAY[product, category]),
               (4, 40, ARRAY[product, category]), (5, 55, '{shop}'), (6, 55, '{verdict}')
    ) AS slot (place, percent, subjects)
    WHERE pg_temp.roll(id, 'slot' || place, 100) < percent
), drawn AS (
    SELECT id, min(place) AS place, sentence
    FROM (
        SELECT id, place, pg_temp.pick(id, 'sentence' || place, choices) AS sentence
        FROM slots, LATERAL (
            SELECT array_agg(sentence ORDER BY number) AS choices FROM sentences s
            WHERE s.language = slots.language AND about = ANY (subjects) AND s.mood = slots.mood AND month = 0
        ) fitting
    ) picks
    GROUP BY id, sentence
    UNION ALL
    SELECT id, 1, event FROM rated WHERE event IS NOT NULL
), worded AS (
    -- Each {this|that} becomes one of its choices.
    SELECT id, string_agg(pg_temp.pick(id, place || ':' || n, string_to_array(part, '|')), ''
                          ORDER BY place, n) AS body
    FROM drawn, string_to_table(translate(sentence, '}', '{') || ' ', '{') WITH ORDINALITY AS parts (part, n)
    WHERE part <> ''
    GROUP BY id
)
SELECT id, product, category, language, stars, posted, rtrim(body)
FROM rated JOIN worded USING (id)
ORDER BY id;

DROP FUNCTION pg_temp.pick, pg_temp.roll;
COMMIT;

VACUUM ANALYZE reviews;
