//! Exact TF-IDF and BM25 inside PostgreSQL. `docs/architecture.md` has the map.

pub mod interrupt;
