#!/bin/bash
set -euo pipefail
sed -i '/^\[database\]/,/^$/ s/^timeout = .*/timeout = 90/' server.ini
