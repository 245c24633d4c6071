# shellcheck shell=bash
# Sourced by the scripts that pass their arguments on to ner.py, which refuses two files for a flag.
given=" $* "
defaults=()

# usage: default FLAG VALUE
# Adds both to the array `defaults`, unless the script's arguments have that flag.
default() {
    [[ $given == *" $1"[\ =]* ]] || defaults+=("$1" "$2")
}
