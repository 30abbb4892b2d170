//! The first few of many.

/// Leaves the `top` least of `items`, in order.
pub fn keep_least<T, K: Ord>(items: &mut Vec<T>, top: usize, key: impl Fn(&T) -> K) {
    // Selecting first pays only when it saves a real sort.
    if items.len() > top.saturating_mul(2).max(32) {
        items.select_nth_unstable_by_key(top, &key);
        items.truncate(top);
    }
    items.sort_unstable_by_key(key);
    items.truncate(top);
}
