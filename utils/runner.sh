# shellcheck shell=bash
# What the job runners share: `start_runner NAME "$@"` hands over to bagvox.recipe.jobs.NAME.

start_runner() {
  local runner=$1 recipe
  shift
  recipe=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
  if [[ ${1:---help} == --help || $1 == -h ]]; then
    # shellcheck source=utils/parse_options.sh
    . "$recipe/utils/parse_options.sh"
    print_help
    exit $(($# ? 0 : 2))
  fi
  # shellcheck source=path.sh
  . "$recipe/path.sh"
  exec "$BAGVOX_PYTHON" -P -m "bagvox.recipe.jobs.$runner" "$@"
}
