#!/usr/bin/env bash
# Install the test libraries in .venv, and run the tests. Any arguments go to pytest.
#
# Usage: tests/run.sh [pytest arguments]
set -euo pipefail
recipe=$(dirname -- "$(readlink -f -- "$0")")/..
# shellcheck source=utils/parse_options.sh
. "$recipe/utils/parse_options.sh"
if [[ ${1:-} == --help ]]; then parse_options 0 --help; fi

cd "$recipe"
BAGVOX_PYTHON=$(utils/find_python.sh --extras test)
export BAGVOX_PYTHON
# A third worker keeps two cores busy while tests wait. The files keep the order that conftest.py gives them.
exec "$BAGVOX_PYTHON" -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder "$@"
