# Ends a process tree when its owner dies. Standard input is a pipe from the owner, who writes one
# process group a line; the pipe closes however the owner ends.
# The functions `children` and `marked` are put before it, and depend on the system.
# $1: the variable that marks members. $2: seconds that they get to leave by themselves.
trap '' HUP INT TERM
groups=
while read -r group; do groups="$groups $group"; done
[ "$2" = 0 ] || sleep "$2"

end() {
    kill -s STOP "$1" || return
    for child in $(children "$1"); do end "$child"; done
    kill -s KILL "$1"
}

# The second round catches whatever was forked during the first.
for round in 1 2; do
    for member in $(marked "$1"); do end "$member"; done
    for group in $groups; do kill -s KILL -- "-$group"; done
    groups=
done
