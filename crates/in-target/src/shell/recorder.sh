# Stands in for a test binary, and writes down how its runner would have started it.
# Arguments: the folder for the records, `keep` if the runner deletes its binaries, the command.
set -e
record=$(mktemp -d "$1/XXXXXX")
echo "${record##*/}" >>"$1/order"
keep=$2
binary=$3
shift 3
if [ "$keep" = keep ]; then
    ln "$binary" "$record/" 2>/dev/null || cp "$binary" "$record/"
    binary=$record/${binary##*/}
fi
printf '%s\0' "$(pwd -P)" "$binary" "$@" >"$record/command"
# Only what the runner adds, since the rest of the environment may hold secrets.
env | grep -E '^(CARGO|CARGO_(MANIFEST|PKG|BIN_EXE)_[^=]*|OUT_DIR|RUSTUP_TOOLCHAIN|(LD|DYLD_FALLBACK)_LIBRARY_PATH)=' \
    >"$record/env" || true
