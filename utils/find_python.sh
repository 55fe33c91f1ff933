#!/usr/bin/env bash
# Print the path of a Python that has bagvox: python3 if it does, or else that of the recipe's .venv,
# which is made or brought up to date first, with the versions in constraints.txt.
#
# Usage: utils/find_python.sh [options]
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
recipe=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
# shellcheck source=utils/parse_options.sh
. "$recipe/utils/parse_options.sh"

extras=  # use .venv in any case, with these extras of pyproject.toml, such as test,lint
parse_options 0 "$@"

runs_version() {
  [[ $("$1" --version 2>/dev/null) == "Python $version."* ]]
}

has_bagvox='import sys, importlib.util as u
all(map(u.find_spec, "bagvox.steps av desphere kaldi_io kaldi_native_io numba onnx sphfile".split())) or sys.exit(1)
print(sys.executable)'
# `bagvox init` leaves the path of its own Python in utils/python.path.
for python in "$(cat "$recipe/utils/python.path" 2>/dev/null)" python3; do
  if [[ -z $extras ]] && "$python" -P -c "$has_bagvox" 2>/dev/null; then exit 0; fi
done
[[ -f $recipe/pyproject.toml ]] || die "python3 cannot import bagvox; activate the environment that has it"

# The stamp holds the place as well as the requirements, since an environment cannot be moved.
venv=$recipe/.venv
python=$venv/bin/python
stamp=$venv/installed-${extras:-base}
version=$(<"$recipe/.python-version")
wanted="$recipe $version $(cat "$recipe/pyproject.toml" "$recipe/constraints.txt" | cksum)"
if [[ ! -x $python || $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
  cd "$recipe"  # where pyenv, too, goes by .python-version
  for base in "python$version" python3 ''; do
    [[ -n $base ]] || die "bagvox needs Python $version, and there is none on PATH. onnxruntime has no build for a later one"
    if runs_version "$base"; then break; fi
  done
  echo "Installing bagvox and its libraries in $venv. This is done once." >&2
  log=$recipe/.venv.log
  {
    if ! runs_version "$python" || [[ $(cat "$venv/place" 2>/dev/null) != "$recipe" ]]; then
      "$base" -m venv --clear "$venv" && echo "$recipe" >"$venv/place"
    fi &&
      # Unlike pip's option, these variables also reach the tools that pip builds with.
      PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt \
        "$python" -m pip install --prefer-binary --editable ".${extras:+[$extras]}"
  } >"$log" 2>&1 || {
    tail -n 8 "$log" >&2
    die "the installation failed; see the log $log"
  }
  "$python" -P -m bagvox.recipe compile "recipe=$recipe" >/dev/null
  echo "$wanted" | tee "$stamp" >"$venv/installed-base"
fi
echo "$python"
