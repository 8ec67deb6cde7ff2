# Ends a process tree when its owner dies. Standard input is a pipe from the owner, who writes one
# process group a line; the pipe closes however the owner ends.
# $1: the environment entry that marks members. $2: seconds that they get to leave by themselves.
trap '' HUP INT TERM
groups=
while read -r group; do groups="$groups $group"; done
[ "$2" = 0 ] || sleep "$2"

end() {
    kill -s STOP "$1" || return
    for child in $(cat /proc/"$1"/task/*/children); do end "$child"; done
    kill -s KILL "$1"
}

# The second round catches whatever was forked during the first.
for round in 1 2; do
    for file in $(grep -lsF -e "$1" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        end "${file%/environ}"
    done
    for group in $groups; do kill -s KILL -- "-$group"; done
    groups=
done
