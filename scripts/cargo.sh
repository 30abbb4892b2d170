#!/usr/bin/env bash
# Runs a cargo command with the features of the tests' build for the server of PG_CONFIG.
#
# Usage: cargo.sh COMMAND ARGUMENTS...    (cargo.sh --core COMMAND ... leaves PostgreSQL out)
source "$(dirname "$0")/common.sh"
need_rust
[ "$1" != --core ] || exec cargo "${@:2}"
need_server
need_bindgen
exec cargo "$1" --locked --features "pg$PG_MAJOR,pause-points" "${@:2}"
