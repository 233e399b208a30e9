#!/bin/bash
check() {
  # Models like to dress an answer in Markdown.
  [ "$(grep '[^[:space:]]' /logs/agent/final.txt | tail -n 1 | tr -d '[:space:]*`.')" = nokafor ]
}

reward=0
check && reward=1
echo $reward > /logs/verifier/reward.txt
