#!/bin/bash
. ./build.conf
for ((i = 1; i <= 3000; i++)); do
  echo "[$i/3000] compiling src/unit_$i.c: warning: unused variable 'tmp$i'"
done
if [ "$LINKER_HEAP_MB" -lt 768 ]; then
  echo "link failed: needs 768 MB, but LINKER_HEAP_MB is $LINKER_HEAP_MB" >&2
  exit 1
fi
echo "built for $TARGET"
