#!/bin/bash
set -euo pipefail
awk -F, -v OFS=, '
  NR == 1 { split($0, month); print "store,month,units"; next }
  { for (i = 2; i <= NF; i++) if ($i != "") print $1, month[i], $i }
' sales.csv > long.csv
