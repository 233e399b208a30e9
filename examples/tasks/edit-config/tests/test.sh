#!/bin/bash
check() {
  [ "$(cat server.ini)" = "$(cat /tests/expected.txt)" ]
}

reward=0
check && reward=1
echo $reward > /logs/verifier/reward.txt
