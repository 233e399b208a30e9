#!/bin/bash
set -euo pipefail
find inbox -type f -exec sha256sum {} + | LC_ALL=C sort | awk 'seen[$1]++ { print substr($0, 67) }' |
  while read -r file; do rm -- "$file"; done
