# Prints what an agent would otherwise spend its first turns finding out.

versions() {
	for program; do
		flag=--version
		[ "$program" = go ] && flag=version
		[ "$program" = java ] && flag=-version
		if command -v "$program" >/dev/null; then
			echo "  $program: $("$program" $flag 2>&1 | head -n 1)"
		else
			echo "  $program: missing"
		fi
	done
}

echo "Working folder: $PWD"
listing=$(ls -lA | tail -n +2)
entries=$(printf '%s' "$listing" | grep -c '')
if [ "$entries" -eq 0 ]; then
	echo "It is empty."
elif [ "$entries" -le 25 ]; then
	echo "$listing"
else
	echo "$listing" | head -n 20
	echo "and $((entries - 20)) more"
fi
echo "Languages:"
versions python3 gcc g++ node java rustc go
echo "Package managers:"
versions pip3 pip apt-get
echo "Memory:"
grep -E '^Mem(Total|Available)' /proc/meminfo
