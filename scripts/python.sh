#!/usr/bin/env bash
# Runs Python with the packages of scripts/requirements/NAME.txt, kept in target/venv.
#
# Usage: python.sh NAME ARGUMENTS...    (NAME "none": the standard library is enough)
# Set PYTHON to use an interpreter that has the packages already.
source "$(dirname "$0")/common.sh"

name=$1
shift
[ -z "${PYTHON:-}" ] || exec "$PYTHON" "$@"

has python3 || provide Python python3
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "this needs Python 3.11 or later"
[ "$name" != none ] || exec python3 "$@"

venv=$TARGET/venv
if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
    python3 -c 'import ensurepip' 2>/dev/null || provide "Python's venv module" python3-venv
    python3 -m venv --clear "$venv"
fi
wanted=$(cat scripts/requirements/*.txt | cksum)
if [ "$wanted" != "$(cat "$venv/$name.installed" 2>/dev/null)" ]; then
    echo "Installing the packages of scripts/requirements/$name.txt into $venv" >&2
    "$venv/bin/python" -m pip install --quiet -r "scripts/requirements/$name.txt" >&2
    echo "$wanted" >"$venv/$name.installed"
fi
exec "$venv/bin/python" "$@"
