#!/bin/bash
set -euo pipefail
ln -s "releases/$(ls releases | sort -V | tail -n 1)" current
chmod 755 current/start.sh
chmod 600 current/settings.conf
