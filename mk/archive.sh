#!/usr/bin/env bash
# Usage: archive.sh DIR NAME GOOS GOARCH PYTHON_DIR [BUILD FLAG]...
# Writes DIR/NAME.tar.gz and that system's wheel, and prints their names. PYTHON_DIR is an absolute path, and holds python.wasm and
# its licences.txt. It needs GNU tar.
set -euo pipefail
dir=$1 name=$2 os=$3 arch=$4 python=$5
export CGO_ENABLED=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/$name"

# The overlay shows the interpreter to the compiler. A file in the tree would mark the commit as changed.
printf '{"Replace": {"internal/harness/python/python.wasm": "%s"}}' "$python/python.wasm" >"$work/overlay.json"
# A worker and its coordinator compare versions, so the commit goes in whatever GOFLAGS says.
GOOS=$os GOARCH=$arch go build -buildvcs=auto -ldflags '-s -w' -tags carry_python -overlay "$work/overlay.json" "${@:6}" \
  -o "$work/$name/cavesson" ./cmd/cavesson
cp -r LICENSE README.md CHANGELOG.md docs "$work/$name"

# The binary holds other people's code, whose licences must travel with it.
shopt -s nullglob nocaseglob
{
  echo "go $(go env GOROOT)"
  GOOS=$os GOARCH=$arch go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/cavesson | LC_ALL=C sort -u
} | while read -r module folder; do
  files=("$folder"/{licen[sc]e,copying,notice}*)
  [ ${#files[@]} -gt 0 ] || { echo "$module has no licence file; find its terms before a release" >&2; exit 1; }
  for file in "${files[@]}"; do
    [ ! -f "$file" ] || { printf '\n===== %s: %s =====\n\n' "$module" "${file##*/}"; cat "$file"; }
  done
done >"$work/$name/THIRD-PARTY.txt"
cat "$python/licences.txt" >>"$work/$name/THIRD-PARTY.txt"

tar -C "$work" --sort=name --mtime=2020-01-01T00:00Z --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -cf - "$name" | gzip -n >"$dir/$name.tar.gz"
echo "$name.tar.gz"
go run ./mk/wheel "$os" "$arch" "$work/$name" "$dir"
