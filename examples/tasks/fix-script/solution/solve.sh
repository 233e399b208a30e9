#!/bin/bash
set -euo pipefail
sed -i 's/sort $1/sort -n "$1"/' largest.sh
