//! Pages, and byte strings laid over them. Nothing here knows what the bytes mean.

pub mod bits;
pub mod blob;
pub mod codec;
pub mod store;
