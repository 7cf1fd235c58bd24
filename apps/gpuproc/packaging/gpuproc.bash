# Bash completion for gpuproc. It asks the program for its commands and options, so it is never
# out of date.

_gpuproc_commands() {
  "$1" --help 2>/dev/null |
    awk -F '  +' '/^Commands:/ { listing = 1; next } !NF { listing = 0 } listing { print $2 }'
}

# One line for each option of a command: its name, then the name or the choices of its value.
_gpuproc_options() {
  "$@" --help 2>/dev/null | awk '/^ +-/ && !/^                / {
    sub(/^ +(-[a-zA-Z], *)?/, ""); sub(/(  | Excludes:| Needs:| REQUIRED).*/, ""); sub(/[{][^ ]*/, "")
    print $1, $2
  }'
}

_gpuproc() {
  local program=${1/#\~/$HOME} current=$2 previous=$3 first=1 i commands command candidates value
  COMPREPLY=()
  # batch takes a command of its own after --.
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] && first=$((i + 1))
  done
  commands=$(_gpuproc_commands "$program")
  command=("${COMP_WORDS[first]-}")

  if ((COMP_CWORD == first)); then
    candidates=$(cut -d ' ' -f 1 <<<"$commands" | uniq)
    [[ $current == -* ]] && candidates="--help --version"
  elif ((COMP_CWORD == first + 1)) && ! grep -qxF -- "${command[0]}" <<<"$commands"; then
    candidates=$(awk -v word="${command[0]}" '$1 == word { print $2 }' <<<"$commands")
  else
    grep -qxF -- "${command[0]}" <<<"$commands" || command+=("${COMP_WORDS[first + 1]}")
    if [[ $current == -* ]]; then
      candidates=$(_gpuproc_options "$program" "${command[@]}" | cut -d ' ' -f 1)
    else
      value=$(_gpuproc_options "$program" "${command[@]}" |
        awk -v option="$previous" '$1 == option { gsub(/\[[^]]*\]/, ""); print $2 }')
      # Choices are short or in lower case, unlike placeholders such as DATASET|A:B.
      [[ $value == *'|'* ]] &&
        candidates=$(tr '|' '\n' <<<"$value" | grep -xE '[a-z][a-z0-9-]*|[A-Z][0-9]?')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "${candidates-}" -- "$current")
}

complete -o bashdefault -o default -F _gpuproc gpuproc
