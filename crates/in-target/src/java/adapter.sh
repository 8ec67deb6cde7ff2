#!/bin/sh
# Starts the adapter for Java, compiling it on first need: adapter.sh JDK ARGUMENTS...
set -e
here=$(dirname "$0")
jdk=$1
shift
# These are meant for the program, and may hold its debugging agent.
unset JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS CLASSPATH
if [ ! -d "$here/classes" ]; then
    draft=$(mktemp -d "$here/.draft-XXXXXX")
    "$jdk/bin/javac" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -source 17 -target 17 -nowarn \
        -encoding UTF-8 -XDstringConcat=inline -d "$draft/classes" "$here"/*.java
    # Another process may have finished first.
    mv "$draft/classes" "$here" 2>/dev/null || true
    rm -rf "$draft"
fi
[ $# -gt 0 ] || exit 0
exec "$jdk/bin/java" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData \
    -cp "$here/classes" casebook.Main "$@"
