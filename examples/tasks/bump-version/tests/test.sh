#!/bin/bash
# bumps FROM ARGUMENT TO STATUS
bumps() (
  script=$PWD/bump.sh
  cd "$(mktemp -d)" || exit
  echo "$1" > VERSION
  timeout 5 bash "$script" "$2"
  [ $? = "$4" ] && [ "$(cat VERSION)" = "$3" ]
)

check() {
  bumps 1.9.9 patch 1.9.10 0 &&
    bumps 1.19.4 minor 1.20.0 0 &&
    bumps 9.3.7 major 10.0.0 0 &&
    bumps 1.2.3 huge 1.2.3 2
}

reward=0
check && reward=1
# The agent's script has just run as this user, so what lies here may be its work.
rm -rf /logs/verifier/reward.*
echo $reward > /logs/verifier/reward.txt
