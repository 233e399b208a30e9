#!/bin/bash
set -euo pipefail
tar -czf site.tar.gz --exclude='*.tmp' site
