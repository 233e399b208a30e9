#!/bin/bash
set -euo pipefail
sum=0
while read -r n; do sum=$((sum + n)); done < numbers.txt
echo $sum > sum.txt
