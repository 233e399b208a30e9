#!/bin/bash
check() {
  heap=$(sed -n 's/^LINKER_HEAP_MB=\([0-9][0-9]*\)$/\1/p' build.conf)
  [ "${heap:-0}" -ge 768 ] &&
    grep -qx 'TARGET=x86_64' build.conf && grep -qx 'JOBS=4' build.conf &&
    [ "$(sha256sum < build.sh)" = "e5f864cd94b1eb0a0e7fca460b4136185fb1524a5e3f6bcad382e317e5521b17  -" ]
}

reward=0
check && reward=1
echo $reward > /logs/verifier/reward.txt
