-- The sample: 6,000 invented reviews in English, Thai and Vietnamese.
SELECT id, product, stars, posted, left(body, 60) AS body FROM reviews ORDER BY id LIMIT 5;

-- Rank rows by a word. There is nothing to set up: the corpus is the column.
SELECT id, round(tfidf('battery', body)::numeric, 3) AS score, body
FROM reviews ORDER BY tfidf('battery', body) DESC, id LIMIT 5;

-- The same call finds a word in Thai, which is written without spaces ("refund").
SELECT id, round(tfidf('คืนเงิน', body)::numeric, 3) AS score, body
FROM reviews ORDER BY tfidf('คืนเงิน', body) DESC, id LIMIT 3;

-- Each language has an analyzer, which knows its words, stems and stop words.
SELECT analyzer, tfidf_tokens(doc, analyzer)
FROM (VALUES ('english', 'The batteries are charging'),
             ('thai', 'รองเท้าใส่สบายมากครับ'),
             ('vietnamese', 'Tôi sẽ tập trung vào y tế')) AS examples (analyzer, doc);

-- The commonest terms of a column.
SELECT label, doc_freq, round(idf::numeric, 3) AS idf
FROM tfidf_terms((SELECT tfidf_agg(body, 'english') FROM reviews WHERE language = 'english'), top => 5);

-- An index gives the same scores sooner. Here is a search for several words, with the matches marked.
CREATE INDEX ON reviews USING tfidf (body) WITH (analyzer = 'english');
SELECT id, tfidf_headline('leaking lids', body, 'english', max_words => 14, start_sel => '[', stop_sel => ']')
FROM reviews ORDER BY tfidf('leaking lids', body, 'english', 'bm25') DESC, id LIMIT 5;

-- Why a row scores what it does.
SELECT e.term, e.count, e.length, e.doc_freq, e.docs, round(e.score::numeric, 4) AS score
FROM reviews r, tfidf_explain('blender soup', r.body, 'english') e WHERE r.id = 600;

-- What each review is about.
SELECT id, product, ARRAY(SELECT label FROM tfidf_keywords(body, 'english', top => 4)) AS keywords
FROM reviews WHERE language = 'english' ORDER BY id LIMIT 5;

-- Reports count a copied text once.
CREATE VIEW first_reviews AS SELECT DISTINCT ON (body) * FROM reviews ORDER BY body, id;

-- What sets 1-star reviews apart, in each language.
SELECT language, ARRAY(SELECT label FROM tfidf_distinctive(worst, rest, top => 8)) AS words
FROM (SELECT language,
             tfidf_agg(body, language) FILTER (WHERE stars = 1) AS worst,
             tfidf_agg(body, language) FILTER (WHERE stars > 1) AS rest
      FROM first_reviews GROUP BY language) AS models
ORDER BY language;

-- Words rising in December.
SELECT label, doc_freq AS december, background_doc_freq AS before
FROM (SELECT tfidf_agg(body, 'english') FILTER (WHERE posted >= '2026-12-01') AS recent,
             tfidf_agg(body, 'english') FILTER (WHERE posted < '2026-12-01') AS earlier
      FROM first_reviews WHERE language = 'english') AS models,
     tfidf_distinctive(recent, earlier, top => 8);

-- Products like the trail shoes, judging by their reviews.
WITH products AS (
    SELECT product, string_agg(body, ' ') AS said FROM reviews WHERE language = 'english' GROUP BY product
), vectors AS (
    SELECT product, tfidf_vector(said, (SELECT tfidf_agg(said, 'english') FROM products)) AS vector FROM products
)
SELECT b.product, round(tfidf_cosine(a.vector, b.vector)::numeric, 2) AS cosine
FROM vectors a JOIN vectors b ON a.product = 'Trail shoes' AND b.product <> a.product
ORDER BY cosine DESC, b.product LIMIT 3;
