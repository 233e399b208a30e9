#!/bin/bash
set -euo pipefail
awk '{ n[$5]++ } END { for (s in n) print s, n[s] }' access.log* | sort -n > statuses.txt
