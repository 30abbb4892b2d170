//! Finds web and e-mail addresses in a text of any letter case.

use std::ops::Range;

use super::chars::{Info, Kind};
use crate::interrupt;

/// Endings that make a name such as shop.com an address.
const SURE_DOMAINS: [&str; 7] = ["com", "org", "edu", "gov", "vn", "th", "uk"];
/// Endings that do so before a path. Without one, "it broke.Me too" is likelier.
const DOMAINS: [&str; 26] = [
    "ai", "app", "au", "be", "biz", "ca", "cc", "cn", "co", "de", "ee", "es", "eu", "fr", "gd",
    "gl", "in", "info", "io", "jp", "ly", "me", "net", "ru", "to", "tv",
];

/// The bytes of each address in `text`, in order.
pub fn links(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    // No link starts before `done`, and no sign of one lies before `at`.
    let (mut done, mut at, mut steps) = (0, 0, 0..);
    std::iter::from_fn(move || {
        loop {
            interrupt::check_every(steps.next().unwrap_or(0));
            let sign = at + memchr::memchr3(b':', b'.', b'@', &bytes[at..])?;
            let back = |test: fn(&u8) -> bool| {
                sign - bytes[done..sign].iter().rev().take_while(|byte| test(byte)).count()
            };
            at = sign + 1;
            let found = match (bytes[sign], bytes.get(at)) {
                (b':', _) if bytes[at..].starts_with(b"//") => {
                    let start = back(u8::is_ascii_alphabetic);
                    (start < sign).then(|| start..end_of_path(text, sign))
                }
                (b'@', Some(next)) if next.is_ascii_alphanumeric() => {
                    let start = back(|byte| is_in_host(byte) || b"_+".contains(byte));
                    let end = end_of_host(bytes, at);
                    (start < sign && bytes[at..end].contains(&b'.')).then_some(start..end)
                }
                (b'.', Some(next)) if next.is_ascii_alphanumeric() => {
                    let host = back(is_label)..end_of_host(bytes, at);
                    at = host.end;
                    address_at(text, host).filter(|link| link.start < sign)
                }
                _ => None,
            };
            if let Some(link) = found {
                (done, at) = (link.end, link.end);
                return Some(link);
            }
        }
    })
}

fn is_label(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'-'
}

fn is_in_host(byte: &u8) -> bool {
    is_label(byte) || *byte == b'.'
}

/// A dot belongs to a host's name only if more of the name follows.
fn end_of_host(bytes: &[u8], start: usize) -> usize {
    let goes_on = |&at: &usize| {
        is_label(&bytes[at]) || bytes[at] == b'.' && bytes.get(at + 1).is_some_and(is_label)
    };
    start + (start..bytes.len()).take_while(goes_on).count()
}

/// The address that opens with `host`, if that looks like the name of one.
fn address_at(text: &str, host: Range<usize>) -> Option<Range<usize>> {
    let (name, rest) = (&text[host.clone()], &text[host.end..]);
    let (first, last) = (name.split('.').next()?, name.rsplit('.').next()?);
    let ends_in = |domains: &[&str]| domains.iter().any(|domain| domain.eq_ignore_ascii_case(last));
    let has_path = rest.starts_with('/');
    let is_address = first.eq_ignore_ascii_case("www")
        || ends_in(&SURE_DOMAINS) && !rest.starts_with(|c| Info::of(c).kind().is_letter())
        || has_path && ends_in(&DOMAINS);
    (is_address && !rest.starts_with('@'))
        .then(|| host.start..if has_path { end_of_path(text, host.end) } else { host.end })
}

/// Thai or Chinese may follow a link without a space, so they are part of it only after a separator.
fn end_of_path(text: &str, start: usize) -> usize {
    let mut previous = '/';
    let ends = |c: char| {
        let before = std::mem::replace(&mut previous, c);
        match Info::of(c).kind() {
            _ if c.is_ascii() => !c.is_ascii_graphic() || matches!(c, '<' | '>' | '"'),
            Kind::Dictionary => before.is_ascii_alphanumeric(),
            kind => !kind.is_letter() && kind != Kind::Mark,
        }
    };
    text[start..].find(ends).map_or(text.len(), |length| start + length)
}
