#!/bin/bash
# Compares the agent's final text with each line of answers.txt.
set -euo pipefail
export LC_ALL=C
match=MATCH

# Lower case, single spaces, and only the end of a long text. folds.txt holds the letters outside ASCII.
flatten() {
  local text from to
  text=$(tr -d '\0' | tr 'A-Z\t\r\v\f' 'a-z    ' | tr -s ' \n' | tail -c 32768)
  while IFS=$'\t' read -r from to; do
    text=${text//"$from"/"$to"}
  done < /tests/folds.txt
  printf '%s\n' "$text" | tr -s ' '
}

# Sets $bare to $1 without what a model puts around an answer: "Answer:", a full stop, quotes, Markdown.
undress() {
  local before='' mark lead='^\**(final )?answer\**:(\*\* )?(.+)$' round
  bare=$1
  for ((round = 0; round < 16; round++)); do
    [[ $bare != "$before" ]] || break
    before=$bare
    bare=${bare# } && bare=${bare% }
    [[ $bare != ?*. ]] || bare=${bare%.}
    for mark in '*' '`' '"' "'"; do
      [[ $bare != "$mark"?*"$mark" ]] || bare=${bare:1:${#bare}-2}
    done
    if [[ $bare == "$before" && $bare =~ $lead ]]; then
      bare=${BASH_REMATCH[3]}
    fi
  done
}

# Sets $bare to the one number in $1, in its shortest form, or to nothing.
only_number() {
  local sign whole part digits='([0-9]+|[0-9]{1,3}(,[0-9]{3})+)?(\.[0-9]+)?'
  bare=''
  [[ $1 == *[0-9]* && $1 =~ ^([^0-9]*[^0-9.])?$digits[^0-9]*$ ]] || return 0
  sign=${BASH_REMATCH[1]} whole=${BASH_REMATCH[2]//,/} part=${BASH_REMATCH[4]}
  while [[ $whole == 0* ]]; do whole=${whole#0}; done
  while [[ $part == *[0.] ]]; do part=${part%?}; done
  bare=${whole:-0}$part
  [[ $bare == 0 || ${sign%\$} != *- ]] || bare=-$bare
}

reduce() { if [[ $match == number ]]; then only_number "$1"; else undress "$1"; fi; }

# Whether two labels each have a line to themselves, as when an agent lists them all.
hedges() {
  local line chosen='' labels=$'\n'
  while IFS= read -r line; do
    undress "$line" && labels+=$bare$'\n'
  done <<< "$all_labels"
  while IFS= read -r line; do
    undress "$line"
    [[ -n $bare && $labels == *$'\n'"$bare"$'\n'* ]] || continue
    [[ -z $chosen || $chosen == "$bare" ]] || return 0
    chosen=$bare
  done <<< "$final"
  return 1
}

is_right() {
  local line said=''
  while IFS= read -r line; do
    [[ $line == *[^\ ]* && $line != '```' ]] || continue
    line=${line# }
    if [[ $match == exact ]]; then said+="${line% } "; else said=$line; fi
  done <<< "$final"
  ((${#said} <= 8192)) || return 1
  reduce "$said" && said=$bare
  [[ -n $said ]] || return 1
  [[ -z $all_labels ]] || ! hedges || return 1
  while IFS= read -r line; do
    reduce "$line"
    [[ $bare != "$said" ]] || return 0
  done <<< "$answers"
  return 1
}

final=$(flatten < /logs/agent/final.txt)
answers=$(flatten < /tests/answers.txt)
all_labels=$(flatten < /tests/labels.txt)
reward=0
if is_right; then reward=1; fi
echo $reward > /logs/verifier/reward.txt
