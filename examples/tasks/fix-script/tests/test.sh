#!/bin/bash
# gives FILE ANSWER NUMBER...
gives() {
  printf '%s\n' "${@:3}" > "$scratch/$1"
  [ "$(timeout 5 bash largest.sh "$scratch/$1")" = "$2" ]
}

check() {
  scratch=$(mktemp -d) &&
    gives a.txt 1000 8 1000 99 &&
    gives b.txt -2 -30 -2 -100 &&
    gives 'last week.txt' 12 12 5
}

reward=0
check && reward=1
# The agent's script has just run as this user, so what lies here may be its work.
rm -rf /logs/verifier/reward.*
echo $reward > /logs/verifier/reward.txt
