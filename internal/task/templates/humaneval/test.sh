#!/bin/bash
python3 -I -B /tests/check.py ENTRY_POINT 20
verdict=$?

# The solution ran as this user, so nothing that lies here counts.
chmod -R u+rwx /logs/verifier
rm -rf /logs/verifier/reward.json /logs/verifier/reward.txt

# Any other status is no verdict: python3 is missing, or the checks did not load.
case $verdict in
10) echo 1 > /logs/verifier/reward.txt ;;
11) echo 0 > /logs/verifier/reward.txt ;;
*) exit 1 ;;
esac
