#!/bin/bash
check() {
  [ "$(grep -R '' inbox | LC_ALL=C sort)" = "$(cat /tests/expected.txt)" ]
}

reward=0
check && reward=1
echo $reward > /logs/verifier/reward.txt
