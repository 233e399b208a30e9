#!/bin/bash
set -euo pipefail
# What a solution prints is its final text.
team=$(awk '$2 == 7420 { print $3 }' services.txt)
awk -v team="$team" '$1 == team { print $3 }' rota.txt
