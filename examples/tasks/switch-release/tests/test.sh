#!/bin/bash
check() {
  [ -L current ] && [[ $(readlink current) != /* ]] && [ current -ef releases/1.10.1 ] &&
    [ "$(stat -c %a current/start.sh)" = 755 ] &&
    [ "$(stat -c %a current/settings.conf)" = 600 ] &&
    grep -q 'serving 1.10.1' current/start.sh &&
    [ -f releases/1.2.0/start.sh ] && [ ! -x releases/1.2.0/start.sh ] &&
    [ -f releases/1.9.3/start.sh ] && [ ! -x releases/1.9.3/start.sh ]
}

reward=0
check && reward=1
echo $reward > /logs/verifier/reward.txt
