# The children of process $1.
children() {
    cat /proc/"$1"/task/*/children
}

# The processes whose environment sets the variable $1 to 1.
marked() {
    grep -lsF -e "$1=1" /proc/[0-9]*/environ | cut -d / -f 3
}
