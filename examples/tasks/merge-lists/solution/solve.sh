#!/bin/bash
set -euo pipefail
cat shop.txt events.txt | tr A-Z a-z | grep -vixFf unsubscribed.txt | sort -u > merged.txt
