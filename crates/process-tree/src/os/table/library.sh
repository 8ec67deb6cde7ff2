# The children of process $1.
children() {
    command -p pgrep -P "$1"
}

# The processes whose environment sets the variable $1 to 1.
marked() {
    # The list is made first, or grep would be in it and match its own arguments.
    listed=$(command -p ps axeww -o pid= -o command=)
    printf '%s\n' "$listed" | LC_ALL=C grep -aF -e " $1=1" | while read -r pid _; do
        echo "$pid"
    done
}
