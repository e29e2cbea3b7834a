#!/bin/sh
# Prints the path of a Python 3.13, and installs one when there is none. Lambda's bytecode must come from it.
set -eu
uv=$1
home=$2

offer() {
    # A version manager's shim may exist and still refuse to run, so each candidate is asked.
    if "$1" -c 'import sys; assert sys.version_info[:2] == (3, 13); print(sys.executable)' 2>/dev/null; then
        exit 0
    fi
}

look() {
    for candidate in "${LAMBDA_PYTHON:-}" python3.13 "$home/bin/python3.13" \
        "$(pyenv root 2>/dev/null)"/versions/3.13*/bin/python3.13 \
        "$("$uv" python find --no-project 3.13 2>/dev/null)"; do
        offer "$candidate"
    done
}

look
if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge python=3.13 >&2
else
    "$uv" python install --no-bin 3.13 >&2
fi
look
echo "Python 3.13 could not be installed. Install it, or set LAMBDA_PYTHON to its path." >&2
exit 1
