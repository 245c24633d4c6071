#!/usr/bin/env bash
# usage: scripts/make-venv.sh FOLDER PIP_INSTALL_ARGUMENTS...
# Makes the environment if it is not there, and installs into it. PYTHON names the interpreter.
set -euo pipefail

folder=$1
shift
python=${PYTHON:-python3}
if [ ! -x "$folder/bin/pip" ]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
        echo "error: $python is not Python 3.10 or later; name one with PYTHON=..." >&2
        exit 2
    fi
    "$python" -m venv "$folder"
fi
echo "installing into $folder" >&2
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
