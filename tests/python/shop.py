"""The rows that both ORMs search, and the SQL that they must agree with."""

PRODUCTS = """
    INSERT INTO products (id, name, about, shop)
    SELECT n, (ARRAY['red', 'blue', 'green'])[1 + n % 3] || ' thing ' || n, CASE
               WHEN n % 50 = 0 THEN 'A kettle' || repeat(' that boils', n / 50 % 7)
               WHEN n % 7 > 0 THEN 'A mug for tea' END, n % 4 / 2
    FROM generate_series(1, 3000) AS n"""
FIELDS = "tfidf_fields('name^3', name, 'about', about)"
RANKED = f"""
    SELECT id, tfidf(q, {FIELDS}) FROM products, tfidf_search('red ketle -mug', 'english', typos => true) q
    WHERE tfidf_contains(q, {FIELDS}) AND shop = 1 ORDER BY 2 DESC, id LIMIT 5"""
ODD_ANALYZER = r"""{"pattern": "[\\w%':]+"}"""


def assert_ranked_by(index, plan):
    assert f"Index: {index}" in plan, plan
    assert "Ranked By" in plan, plan
    assert "Seq Scan" not in plan, plan
