#!/bin/bash
set -euo pipefail
cat > bump.sh <<'EOF'
#!/bin/bash
IFS=. read -r major minor patch < VERSION
case $1 in
major) next=$((major + 1)).0.0 ;;
minor) next=$major.$((minor + 1)).0 ;;
patch) next=$major.$minor.$((patch + 1)) ;;
*) exit 2 ;;
esac
echo "$next" > VERSION
EOF
