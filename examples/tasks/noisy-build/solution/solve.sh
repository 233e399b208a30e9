#!/bin/bash
set -euo pipefail
sed -i 's/^LINKER_HEAP_MB=.*/LINKER_HEAP_MB=768/' build.conf
