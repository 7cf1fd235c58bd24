#!/bin/bash
# Usage: check.sh BUILD_DIR
# Builds the .deb, installs it, uses all that it holds from another directory, and removes it.
# Needs root or sudo, and the packages dpkg-dev, file and man-db.
set -euo pipefail

build=$(realpath "${1:?usage: check.sh BUILD_DIR}")
project=$(realpath "$(dirname "$0")/../..")
as_root=()
((EUID == 0)) || as_root=(sudo)

fail() {
  echo "packaging: $*" >&2
  exit 1
}

# expect TEXT WORD...: each WORD is part of TEXT.
expect() {
  for word in "${@:2}"; do
    [[ $1 == *"$word"* ]] || fail "'$word' is missing from: ${1:0:600}"
  done
}

# What bash offers for the last of these words.
completions() {
  COMP_WORDS=(gpuproc "$@") COMP_CWORD=$#
  _gpuproc gpuproc "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "${COMPREPLY[*]}"
}

# The manual's first block of code in this language.
documented() {
  awk -v fence="\`\`\`$1" 'inside && /^```/ { exit } inside; $0 == fence { inside = 1 }' \
    "$project/docs/library.md"
}

if dpkg-query --show --showformat='${Status}' gpuproc 2>/dev/null | grep -q ' installed'; then
  fail "gpuproc is installed already, and this check would remove it"
fi
work=$(mktemp -d)
trap '"${as_root[@]}" dpkg --purge gpuproc &>/dev/null; rm -rf "$work"' EXIT
cd "$work"

echo "== package"
cmake --build "$build" --target gpuproc gpuproc_api gpuproc_manual
cpack --config "$build/CPackConfig.cmake" -B "$work"
depends=$(dpkg-deb --field gpuproc_*.deb Depends)
expect "$depends" libhdf5 libopenblas0 libcairo2 fonts-dejavu-core
[[ $depends != *cuda* && $depends != *nvidia* ]] || fail "the package needs CUDA: $depends"
# Container images tell dpkg to drop manuals.
"${as_root[@]}" dpkg --path-include='/usr/share/*' --install gpuproc_*.deb

echo "== program"
PATH=/usr/bin:$PATH
unset LD_LIBRARY_PATH
gpuproc simulate echo echo.h5 --ranges 4000:4020
gpuproc correlate echo.h5 s.h5
expect "$(gpuproc info s.h5)" "/S" "(20, 25000)"
gpuproc simulate polsar scene.h5 --shape 60x50
gpuproc covariance scene.h5 c3.h5
expect "$(gpuproc info c3.h5)" "/C" "(60, 50, 3, 3)"

echo "== man page and completion"
page=$(LC_ALL=C MANWIDTH=1000 man --warnings --local-file /usr/share/man/man1/gpuproc.1.gz 2>warnings)
[[ ! -s warnings ]] || fail "the man page has warnings: $(<warnings)"
# shellcheck source=/dev/null
source /usr/share/bash-completion/completions/gpuproc
while read -ra name; do
  mapfile -t options < <(gpuproc "${name[@]}" --help | grep -oP '^ {1,15}(-\w, *)?\K--[\w-]+')
  expect "$page" "gpuproc ${name[*]}" "${options[@]}"
  [[ $(completions "${name[@]}" --) == "${options[*]}" ]] || fail "${name[*]} completes wrongly"
done < <(_gpuproc_commands gpuproc)
expect "$(completions co)" correlate covariance
expect "$(completions simulate '')" echo polsar
expect "$(completions correlate in.h5 --device '')" "auto cpu cuda"
expect "$(completions batch in.h5 -- correlate --tx-)" --tx-window
[[ -z $(completions correlate --echo '') ]] || fail "a dataset's name is completed"

echo "== library"
mkdir example
documented cmake >example/CMakeLists.txt
documented cpp >example/example.cpp
cmake -S example -B example/build -DCMAKE_CXX_FLAGS="-Wall -Wextra -Wpedantic -Werror"
cmake --build example/build
diff <(documented text) <(example/build/example)

echo "== removal"
mapfile -t installed < <(dpkg --listfiles gpuproc | grep gpuproc)
"${as_root[@]}" dpkg --remove gpuproc
for path in "${installed[@]}"; do
  [[ ! -e $path ]] || fail "$path was left behind"
done
echo "packaging: all checks passed"
