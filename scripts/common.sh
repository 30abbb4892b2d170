# Shared by the shell scripts: finds the server and the tools, and installs what is missing.
# Standard output is kept for results, so progress and errors go to standard error.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TARGET=${CARGO_TARGET_DIR:-$PWD/target}
VERSION=$(sed -n "s/^default_version = '\(.*\)'/\1/p" tfidf.control)

die() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Installs Debian packages as root; anyone else is told what to install.
provide() {
    local what=$1
    shift
    has apt-get || die "this needs $what (on Debian: $*)"
    [ "$(id -u)" = 0 ] || die "this needs $what: sudo apt-get install $*"
    echo "Installing $what" >&2
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

# Sets PG_CONFIG to a full path and PG_MAJOR to its version. The default is the server on PATH.
need_server() {
    if [ -z "${PG_CONFIG:-}" ]; then
        has pg_config && pg_config --version >/dev/null 2>&1 ||
            provide "PostgreSQL and its headers" postgresql postgresql-server-dev-all
        PG_CONFIG=pg_config
    fi
    has "$PG_CONFIG" || die "PG_CONFIG=$PG_CONFIG is not a program"
    PG_CONFIG=$(command -v "$PG_CONFIG")
    PG_MAJOR=$("$PG_CONFIG" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
    case $PG_MAJOR in
        15 | 16 | 17 | 18) ;;
        *) die "$PG_CONFIG is PostgreSQL $PG_MAJOR: set PG_CONFIG to that of version 15 to 18" ;;
    esac
    local bin
    bin=$("$PG_CONFIG" --bindir)
    [ -x "$bin/postgres" ] && [ -f "$("$PG_CONFIG" --includedir-server)/postgres.h" ] ||
        provide "PostgreSQL $PG_MAJOR and its headers" "postgresql-$PG_MAJOR" "postgresql-server-dev-$PG_MAJOR"
    # Debian's pg_config on PATH is a wrapper. One name for each server keeps cargo's cache valid.
    [ ! -x "$bin/pg_config" ] || PG_CONFIG=$bin/pg_config
    export PG_CONFIG PGRX_PG_CONFIG_PATH=$PG_CONFIG
}

need_rust() {
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    has cargo || die "this needs Rust $(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml) or later:" \
        "install it with rustup (under sudo, run make as yourself first)"
    has cc || provide "a C compiler" build-essential
}

# pgrx generates its bindings with libclang and formats them with rustfmt.
need_bindgen() {
    has rustfmt || die "this needs rustfmt: rustup component add rustfmt"
    [ -n "${LIBCLANG_PATH:-}" ] || ! has apt-get || compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null ||
        provide libclang libclang-dev
}
