#!/bin/bash
set -euo pipefail
shopt -s nocaseglob
for photo in *.jp*g; do
  name=${photo%.*}
  name=${name,,}
  mv -- "$photo" "${name// /-}.jpg"
done
