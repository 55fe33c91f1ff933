# shellcheck shell=bash
# Option parsing and --help for the scripts that source this file.
#
# A line `some_name=default  # meaning` at the left margin, above the call of parse_options, declares --some-name.
# Help is made from the script's opening comment and from those lines, so it shows the real defaults. Values are never
# evaluated. Options that are named in `unlisted_options` are accepted, but left out of the help.
#
# `parse_options N "$@"` sets the variables, puts the N positional arguments in the array `args`, and
# lists the options that the user gave in `typed`.
#
# Local variables here start with an underscore, so that they cannot hide an option of the same name.

script=$(readlink -f -- "$0")
[[ -n ${option_files:-} ]] || option_files=("$script") # a script may source this again, as Kaldi's do

die() {
  echo "ERROR: $*" >&2
  exit 2
}

# Print each option's name and its meaning. Arrays are no options, and nor is the recipe's folder.
declared_options() {
  awk '
    FNR == 1 { declaring = 1 }
    /^parse_options / { declaring = 0 }
    declaring && /^[a-z][a-z0-9_]*=([^(]|$)/ {
      name = substr($0, 1, index($0, "=") - 1)
      meaning = match($0, /[ \t]#/) ? substr($0, RSTART + 2) : ""
      if (name != "recipe" && !seen[name]++) print name, meaning
    }' "${option_files[@]}"
}

# Print the script's opening comment, and then its options with their defaults.
print_help() {
  local _name _meaning
  awk 'NR > 1 && !/^#/ { exit } NR > 1 && !/^# shellcheck/ { print substr($0, 3) }' "$script"
  printf '\nOptions:\n'
  while read -r _name _meaning; do
    if [[ " ${unlisted_options:-} " != *" $_name "* ]]; then
      printf '  %-17s %s%s\n' "--${_name//_/-}" "$_meaning" "${!_name:+ (default: ${!_name})}"
    fi
  done < <(declared_options)
  printf '  %-17s %s\n' --help 'print this and exit'
}

# List the names of the declared options in `option_names`.
find_option_names() {
  local _name
  option_names=
  while read -r _name _; do
    if [[ " args script settings typed " == *" $_name "* ]]; then
      die "$0 cannot have an option --$_name, since the recipe uses that variable; choose another name"
    fi
    option_names+="$_name "
  done < <(declared_options)
}

parse_options() {
  local _count=$1 _word _name _value _setting
  shift
  for _word in "$@"; do
    if [[ $_word == --help || $_word == -h ]]; then
      print_help
      exit 0
    fi
  done
  find_option_names
  typed=
  args=()
  while (($#)); do
    _word=$1
    shift
    if [[ $_word != --* ]]; then
      args+=("$_word")
      continue
    fi
    _name=${_word%%=*}
    _name=${_name#--}
    _name=${_name//-/_}
    _setting=
    if [[ $_name == *.* && " $option_names" == *" set "* ]]; then # --section.option=value
      _setting="$_name="
      _name="set"
    fi
    if [[ ! $_name =~ ^[a-z0-9_]+$ || " $option_names" != *" $_name "* ]]; then
      die "unknown option ${_word%%=*}; see $0 --help"
    fi
    if [[ $_word == *=* ]]; then
      _value=${_word#*=}
    else
      [[ $# -gt 0 && $1 != --* ]] || die "$_word needs a value; see $0 --help"
      _value=$1
      shift
    fi
    _value=$_setting$_value
    if [[ " set sweep scores " == *" $_name "* && "$typed " == *" $_name "* ]]; then # these add up, a line each
      _value=${!_name}$'\n'$_value
    fi
    printf -v "$_name" %s "$_value"
    typed+=" $_name"
  done
  ((${#args[@]} == _count)) || die "expected $_count arguments besides options, and got ${#args[@]}; see $0 --help"
}

# Fill the array `settings` with name=value for every option, which is how Python is given them.
collect_options() {
  local _name
  settings=("typed=$typed")
  for _name in $option_names; do
    settings+=("$_name=${!_name}")
  done
}
