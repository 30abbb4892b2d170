"""Seeded corpora. Word frequencies are skewed, as in real text."""

import random

WORDS = {
    "english": """the a of and is not Battery battery screen lasts all day charging CHARGER cable phone's
        don't slow fast price 5 2024 v2.1 e-mail café naïve snake_case it's great poor sound bright
        broke.Refund İzmir Straße ΟΔΟΣ x I returned delivery box cheap heavy light""",
    "thai": """แบตเตอรี่ หน้าจอ สวย มาก ไม่ ดี ราคา ถูก แพง ส่งเร็ว ใช้งานง่าย กล้อง ชัด เสียง ดัง น้ำ กินข้าว อ่านข่าว
        สีขาว ๑๒๓ iPhone 555 ร้านนี้บริการดี ของแท้ ชาร์จช้า เครื่องร้อน""",
    "vietnamese": """pin màn hình đẹp rất không tốt giá rẻ đắt giao hàng nhanh Điện thoại máy ảnh nét
        âm thanh to sức khỏe khoẻ y tế sạc chậm nóng NHÂN VIÊN nhiệt tình 4G điện""",
}


def documents(language, count, seed=1, longest=25):
    generator = random.Random(seed)
    words = WORDS[language].split()
    weights = [1 / (rank + 2) for rank in range(len(words))]

    def document():
        chosen = generator.choices(words, weights, k=generator.randint(0, longest))
        return "".join(word + generator.choice([" "] * 8 + [", ", ".\n"]) for word in chosen)

    return [document() for _ in range(count)]


def load(db, table, bodies):
    db.run(f"CREATE TABLE {table} (id serial PRIMARY KEY, body text)")
    db.run(f"INSERT INTO {table} (body) SELECT unnest(%s::text[])", bodies)
