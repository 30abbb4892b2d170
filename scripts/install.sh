#!/usr/bin/env bash
# Builds the extension and installs it into the server of PG_CONFIG, under DESTDIR if that is set.
#
# Usage: install.sh release|dev [--build-only]
# A dev build has debug assertions and the pause points that the race tests need.
#
# Each server version and profile keeps its own finished files, so going back to one builds
# nothing, and `sudo make install` after `make` needs no Rust.
source "$(dirname "$0")/common.sh"
need_server

profile=$1
case $profile in
    release) features=pg$PG_MAJOR cargo_output=$TARGET/release ;;
    dev) features=pg$PG_MAJOR,pause-points cargo_output=$TARGET/debug ;;
    *) die "unknown profile \"$profile\": use release or dev" ;;
esac
built=$TARGET/extension/pg$PG_MAJOR-$profile

fingerprint() {
    "$PG_CONFIG"
    echo "${RUSTFLAGS:-}"
    find Cargo.toml Cargo.lock build src -type f -exec cksum {} + | LC_ALL=C sort
}

mkdir -p "$built"
# Cargo gives every version's library one name, so builds take turns.
if has flock; then
    exec 9<"$TARGET/extension"
    flock 9
fi

sources=$(fingerprint | cksum)
if [ "$sources" != "$(cat "$built/sources" 2>/dev/null)" ]; then
    need_rust
    need_bindgen
    cargo build --locked --lib --profile "$profile" --features "$features" 9<&-
    install -m 755 "$cargo_output/libtfidf.so" "$built/tfidf.so"
    echo "$sources" >"$built/sources"
fi
[ "${2:-}" != --build-only ] || exit 0

library=${DESTDIR:-}$("$PG_CONFIG" --pkglibdir)
scripts=${DESTDIR:-}$("$PG_CONFIG" --sharedir)/extension
umask 022
mkdir -p "$library" "$scripts"
[ -w "$library" ] && [ -w "$scripts" ] ||
    die "cannot write to $library and $scripts: sudo make install PG_CONFIG=$PG_CONFIG"

shopt -s nullglob
install -m 755 "$built/tfidf.so" "$library"
install -m 644 tfidf.control sql/tfidf--*--*.sql "$scripts"
cat sql/[0-9][0-9]-*.sql </dev/null >"$scripts/tfidf--$VERSION.sql"
