#!/bin/bash
# Runs in the working folder once the agent has ended. The expected value is here, where the agent cannot see it.
reward=0
[ "$(cat sum.txt)" = 145 ] && reward=1
echo $reward > /logs/verifier/reward.txt
