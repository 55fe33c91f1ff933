# shellcheck shell=bash
# Source this to put `bagvox` and utils/ on PATH, and to set BAGVOX_PYTHON to a Python that has bagvox.
# It uses, in this order: a BAGVOX_PYTHON that is already set, python3 if it can import bagvox, and
# .venv beside this file, which it makes on first use. Add your cluster's own set-up here.

BAGVOX_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" && pwd -P)

if [ -z "${BAGVOX_PYTHON:-}" ]; then
  BAGVOX_PYTHON=$("$BAGVOX_ROOT/utils/find_python.sh") || return
fi
export BAGVOX_PYTHON

for bagvox_dir in "${BAGVOX_PYTHON%/*}" "$BAGVOX_ROOT/utils"; do
  case ":$PATH:" in
    *":$bagvox_dir:"*) ;;
    *) export PATH="$PATH:$bagvox_dir" ;;
  esac
done
unset bagvox_dir
