#!/bin/sh
# Usage: manual.sh PROGRAM OUT
# Writes the man page from what PROGRAM's --help prints, so that the two cannot differ.
set -eu
program=$1
out=$2

# The help of one command, on stdin, as a subsection.
to_roff() {
  sed -e 's/\\/\\e/g' | awk -v name="$1" '
    function text(line) { gsub(/-/, "\\-", line); return "\\&" line }
    BEGIN { print ".SS \"gpuproc " name "\"" }
    { sub(/ +$/, "") }
    !NF { if (example) print ".fi\n.RE"; example = 0; next }
    /^Examples?:$/ { example = 1; print ".PP\n.I " $0 "\n.RS\n.nf"; next }
    example { sub(/^ +/, ""); print text($0); next }
    /^(Usage: )?gpuproc / { sub(/^Usage: /, ""); print ".PP\n\\fB" text($0) "\\fR"; next }
    /^[^ ].*:$/ { print ".PP\n.I " $0; next }
    /^[^ ]/ || /^                / { sub(/^ +/, ""); print text($0); next }
    {
      # The description starts after two spaces or more, or on the next line.
      sub(/^ +/, "")
      tag = $0; sub(/  .*/, "", tag)
      description = substr($0, length(tag) + 1); sub(/^ +/, "", description)
      print ".TP\n\\fB" text(tag) "\\fR"
      if (description != "") print text(description)
    }'
}

overview=$("$program" --help)
commands=$(printf '%s\n' "$overview" | sed -n '/^Commands:/,/^$/s/^  //p')
{
  cat <<END
.TH GPUPROC 1 "" "$("$program" --version)" "User Commands"
.nh
.ad l
.SH NAME
gpuproc \\- $(printf '%s\n' "$overview" | sed -n '1s/\.$//p')
.SH SYNOPSIS
.B gpuproc
.I COMMAND
.RI [ options ]
.br
.B gpuproc
.RI [ COMMAND ]
.B \\-\\-help
.br
.B gpuproc \\-\\-version
.SH COMMANDS
END
  printf '%s\n' "$commands" | awk -F '  +' '{ print ".TP\n.B " $1 "\n\\&" $2 }'
  echo '.SH OPTIONS'
  printf '%s\n' "$commands" | sed 's/  .*//' | while read -r name; do
    # shellcheck disable=SC2086 # A name may be two words.
    help=$("$program" $name --help)
    printf '%s\n' "$help" | to_roff "$name"
  done
  echo '.SH "EXIT STATUS"'
  printf '.TP\n.B %s\n%s\n' \
    0 'The output is complete, or was skipped as asked' \
    1 'Internal error, or a failed selftest' \
    2 'Bad command line, or options that do not fit the input' \
    3 'Bad or unreadable input' \
    4 'Output cannot be written, or exists' \
    5 'No such device, device failure, or not enough memory for one row' \
    6 'Some jobs of a batch failed' \
    128+n 'Stopped by signal n'
  printf '.SH "SEE ALSO"\nThe full manual, in \\fIshare/doc/gpuproc\\fR of the installation.\n'
} >"$out.part"
gzip -9n <"$out.part" >"$out"
rm "$out.part"
