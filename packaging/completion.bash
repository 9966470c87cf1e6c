# shellcheck shell=bash
# Bash completion for stap and staprun. The options come from --help, and probe points from stap itself.

_spile_options() {
  "$1" --help 2>/dev/null | grep -oE '(^|[ ,|])--?[a-zA-Z][a-z-]*' | tr -d ' ,|' | sort -u
}

# Offers one more component at a time, or the names within quotes. Listing all functions would take too long.
_spile_probe_points() {
  if [[ $2 == *'("'* && $2 != *'")'* ]]; then
    [[ $2 =~ function\(\".?.?$ ]] || "$1" -l "$2*\")" 2>/dev/null | sed -E 's/@[^"]*//' |
      if [[ $2 == *:* ]]; then cat; else sed -E 's/\("[a-z0-9_]+:/("/'; fi | sort -u
    return
  fi
  {
    "$1" --dump-probe-types | grep -v NAME
    "$1" --dump-probe-aliases
    if [[ $2 == syscall.* ]]; then "$1" -l "$2*"; else echo syscall.; fi
  } 2>/dev/null |
    awk -v typed="$2" 'index($1, typed) == 1 {
      rest = substr($1, length(typed) + 1)
      print typed (match(rest, /[.(]/) ? substr(rest, 1, RSTART - (substr(rest, RSTART, 1) == "(")) : rest)
    }' | sort -u
}

_spile_kernels() {
  local folder
  for folder in /lib/modules/*; do echo "${folder##*/}"; done
}

_spile_processes() {
  local folder
  for folder in /proc/[0-9]*; do echo "${folder##*/}"; done
}

_spile() {
  local command=$1 word=$2 option=$3 choices=
  # Bash makes a word of the = in --option=value.
  [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
  [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" --example "* || $word == -* || $option == -[a-zA-Z] ]] || option=--example
  case ${command##*/}:$option in
    stap:--example) choices=$("$command" --example 2>/dev/null | cut -d ' ' -f 1) ;;
    *:-c) mapfile -t COMPREPLY < <(compgen -c -- "$word") && return ;;
    stap:-I | *:--sysroot | *:--vm-writable) compopt -o dirnames 2>/dev/null ;;
    stap:-[lL]) choices=$(_spile_probe_points "$command" "${word#\'}") word=${word#\'} && compopt -o nospace 2>/dev/null ;;
    stap:-p) choices="1 2 3 4 5" ;;
    stap:-r | *:--vm) [[ $3 == --vm ]] || choices=$(_spile_kernels) ;;
    stap:-D) choices="MAXACTION MAXERRORS MAXMAPENTRIES MAXNESTING MAXSKIPPED MAXSTRINGLEN STP_NO_OVERLOAD" ;;
    *:-x | *:--target-namespaces | staprun:-N) choices=$(_spile_processes) ;;
    staprun:-C | *:--color) [[ $3 == --color ]] || choices="never always auto" ;;
    *:--runtime) choices="kernel bpf" ;;
  esac
  [[ -n $choices || $word != -* ]] || choices=$(_spile_options "$command")
  # With no reply, Bash offers file names.
  mapfile -t COMPREPLY < <(tr ' ' '\n' <<<"$choices" | awk -v typed="$word" 'NF && substr($0, 1, length(typed)) == typed')
}

complete -o default -F _spile stap staprun
