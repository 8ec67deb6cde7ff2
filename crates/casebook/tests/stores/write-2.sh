#!/bin/sh
# Writes a store with what format 2 adds to the records of write.sh: write-2.sh BINARY NEW_FILE
set -eu
binary=$(realpath "$1") store=$(realpath "$2") here=$(dirname "$(realpath "$0")")
if [ -e "$store" ]; then echo "$store exists; name a new file" >&2; exit 1; fi

mkdir /tmp/shop /tmp/shop-state
trap 'rm -rf /tmp/shop /tmp/shop-state' EXIT
cp -R "$here/shop/.casebook" "$here/till/." /tmp/shop
cd /tmp/shop
export CASEBOOK_HOME=/tmp/shop-state CASEBOOK_PROJECT=/tmp/shop CASEBOOK_SESSION=till PATH=/usr/bin:/bin
export PYTHONDONTWRITEBYTECODE=1
run() { "$binary" "$@" || [ $? = 1 ]; }

sed -i 's/total - rate/total * (1 - rate)/' till.py
git init -q . && git add . && git -c user.name=casebook -c user.email= commit -qm Start
cp "$here/till/till.py" .

run why --test test_till.py::Till::test_discount
run why --test test_till.py::Till::test_discount --since HEAD
run why --test test_till.py::Till::test_discount --value 19.5
run why --test test_till.py::Till::test_discount --at 'till.py:return' --expression total
run why --test test_till.py::Till::test_untaxed
run why --command "python3 -c 'assert list({\"a\", \"b\"}) == [\"a\", \"b\"]'" --repeat 20
run probe --test test_till.py::Till::test_full --repeat 3
run probe --command 'python3 -m unittest' --build true --at 'till.py:return' --expect 'total > 0'
run probe --command "python3 -c 'import time; time.sleep(60)'" --timeout-ms 1000
run trace --test test_till.py::Till::test_discount
run trace --test test_till.py::Till::test_discount --function pay --expressions 'total * 2'
run debug --command 'python3 -m unittest' --break 'till.py:return' --once

run think 'The rate is subtracted, not applied' --evidence e1:failed
run chain start fix-bug --arg bug='The discount is too small'
run chain submit fix-bug --step 1 --evidence e1
run chain submit fix-bug --step 2 --evidence t1
run chain submit fix-bug --step 3

python3 "$here/freeze.py" "$CASEBOOK_HOME/casebook.db" "$store"
