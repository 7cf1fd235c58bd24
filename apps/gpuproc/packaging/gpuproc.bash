# Bash completion for gpuproc. It asks the program for its commands and options, so it is never
# out of date.

_gpuproc_commands() {
  "$1" --help 2>/dev/null |
    awk -F '  +' '/^Commands:/ { listing = 1; next } !NF { listing = 0 } listing { print $2 }'
}

_gpuproc_options() {
  "$@" --help 2>/dev/null | sed -nE 's/^ {1,15}(-[a-zA-Z], *)?(--[a-z0-9-]+).*/\2/p'
}

_gpuproc() {
  local program=${1/#\~/$HOME} current=$2 previous=$3 first=1 i commands command candidates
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
      candidates=$(_gpuproc_options "$program" "${command[@]}")
    elif [[ $previous == --?* ]]; then
      candidates=$("$program" "${command[@]}" --choices-of "${previous#--}" 2>/dev/null)
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "${candidates-}" -- "$current")
}

complete -o bashdefault -o default -F _gpuproc gpuproc
