# shellcheck shell=bash
# Option parsing and --help for the scripts that source this file.
#
# A line `some_name=default  # meaning` at the left margin declares --some-name. Help is made from the
# script's opening comment and from those lines, so it shows the real defaults. Values are never evaluated.
#
# `parse_options N "$@"` sets the variables, puts the N positional arguments in the array `args`, and
# lists the options that the user gave in `typed`.

script=$(readlink -f -- "$0")
option_files=("$script")

die() {
  echo "ERROR: $*" >&2
  exit 2
}

declared_options() {
  sed -n 's/^\([a-z_]*\)=.*  # \(.*\)$/\1 \2/p' "${option_files[@]}"
}

print_help() {
  local name meaning
  awk 'NR > 1 && !/^#/ { exit } NR > 1 && !/^# shellcheck/ { print substr($0, 3) }' "$script"
  printf '\nOptions:\n'
  while read -r name meaning; do
    printf '  %-17s %s%s\n' "--${name//_/-}" "$meaning" "${!name:+ (default: ${!name})}"
  done < <(declared_options)
  printf '  %-17s %s\n' --help 'print this and exit'
}

parse_options() {
  local count=$1 word name value setting
  shift
  for word in "$@"; do
    if [[ $word == --help || $word == -h ]]; then
      print_help
      exit 0
    fi
  done
  options=
  while read -r name _; do
    options+="$name "
  done < <(declared_options)
  typed=
  args=()
  while (($#)); do
    word=$1
    shift
    if [[ $word != --* ]]; then
      args+=("$word")
      continue
    fi
    name=${word%%=*}
    name=${name#--}
    name=${name//-/_}
    setting=
    if [[ $name == *.* && " $options" == *" set "* ]]; then # --section.option=value
      setting="$name=" name=set
    fi
    [[ $name =~ ^[a-z_]+$ && " $options" == *" $name "* ]] || die "unknown option ${word%%=*}; see $0 --help"
    if [[ $word == *=* ]]; then
      value=${word#*=}
    else
      [[ $# -gt 0 && $1 != --* ]] || die "$word needs a value; see $0 --help"
      value=$1
      shift
    fi
    value=$setting$value
    if [[ " set sweep scores " == *" $name "* && "$typed " == *" $name "* ]]; then # these add up, a line each
      value=${!name}$'\n'$value
    fi
    printf -v "$name" %s "$value"
    typed+=" $name"
  done
  ((${#args[@]} == count)) || die "expected $count arguments besides options, and got ${#args[@]}; see $0 --help"
}

# Fill the array `settings` with name=value for every option, which is how Python is given them.
collect_options() {
  local name
  settings=("typed=$typed")
  for name in $options; do
    settings+=("$name=${!name}")
  done
}
