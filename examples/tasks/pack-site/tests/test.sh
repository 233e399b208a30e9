#!/bin/bash
check() {
  scratch=$(mktemp -d) && tar -xzf site.tar.gz -C "$scratch" &&
    [ "$(cd "$scratch" && grep -r '' . | LC_ALL=C sort)" = "$(cat /tests/expected.txt)" ]
}

reward=0
check && reward=1
echo $reward > /logs/verifier/reward.txt
