#!/bin/sh
# Writes a store with every kind of record: write.sh BINARY NEW_FILE
# A committed store is never written again. A new format gets a new file beside it.
set -eu
binary=$(realpath "$1") store=$(realpath "$2") here=$(dirname "$(realpath "$0")")
if [ -e "$store" ]; then echo "$store exists; name a new file" >&2; exit 1; fi

# These paths end up in the store, so they are the same on every machine.
mkdir /tmp/shop
trap 'rm -rf /tmp/shop' EXIT
cp -R "$here/shop/." /tmp/shop
cd /tmp/shop
export CASEBOOK_HOME=/tmp/shop/.state CASEBOOK_PROJECT=/tmp/shop CASEBOOK_SESSION=cart
export CASEBOOK_KEEP_IDLE_MS=60000 PATH=/usr/bin:/bin
# Exit code 1 is a verdict of failed, which many of these calls are meant to get.
run() { "$binary" "$@" || [ $? = 1 ]; }
# mcp SET TOOL ARGUMENTS...: calls on one server, where ID stands for the last `sessionId`.
mcp() {
    python3 - "$binary" "$@" <<'END'
import json, re, subprocess, sys
binary, tools, *calls = sys.argv[1:]
with subprocess.Popen([binary, "serve", "--tools", tools], stdin=-1, stdout=-1, text=True) as server:
    def ask(method, params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        return next(one for one in map(json.loads, server.stdout) if "id" in one)["result"]
    client = {"name": "writer", "version": "1"}
    ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
    text = ""
    for name, arguments in zip(calls[::2], calls[1::2]):
        arguments = re.sub("ID", lambda _: json.loads(text)["sessionId"], arguments)
        result = ask("tools/call", {"name": name, "arguments": json.loads(arguments)})
        text = result["content"][0]["text"]
        assert not result.get("isError"), text
    server.stdin.close()
END
}

run note --goal 'Every price counts' --plan Reproduce --plan Fix --decision 'Keep cents' \
    --correction 'Leave the façade alone 🛒' --checkpoint '{"orders": 120}'
run note --done 1

run probe cart.py --at cart.py:4 --expect 'price > 0'
run probe cart.py --at cart.py:4 --expect 'price >= 0'
run trace cart.py --function total
run debug cart.py --break 'cart.py:amount +=' --if 'price == 0' --watch 'amount * 2'
run breakpoints --add cart.py:5 --log 'sum {amount}'
run step continue
echo 'raise KeyError("voucher")' >crash.py
run debug crash.py --once
printf 'import time\nwhile True: time.sleep(0.01)\n' >hang.py
run debug hang.py --wait-ms 5000 --once

run think 'One price is zero' --evidence e1:failed --question 'Why is the total low?' \
    --confidence 0.75 --concepts prices --metadata '{"ticket": 7}'
run think 'Two carts make 2 * 3 = 7'
run think 'Two carts make 2 * 3 = 6' --revises t2 --reason 'A slip'
run think 'So 1 + 1 = 3'
run think --action override --id t4 --reason 'The third is free'
run think 'So 5 - 1 = 3'
run think 'Look at rounding' --branch rounding --hypothesis 'It rounds twice' --criteria 'A lost cent'
run think 'All are integers' --action resolve --outcome refuted
run think 'Look at the feed' --branch feed --hypothesis 'The feed sends zero' --after t4
run think 'Not now' --action resolve --outcome abandoned
run think 'Back to the feed' --branch feed
run think 'It does' --action resolve --outcome confirmed --evidence e1:failed
run think '(2 + 3) * 4' --action hint
run think 'The feed sends a zero price' --action conclude
run think 'Perhaps the tax too' --branch tax --hypothesis 'Tax is left out'
run think 'The tax is 10 * 4 = 30'

release() {
    run chain start release --arg "version=v$1"
    run chain submit "release#$1" --output 'Adds giftwrap' --verdict "$2" --reason 'Read it'
}
release 1 passed
run chain submit 'release#1' --output Published
run chain approve 'release#1'
release 2 failed
release 3 failed
run chain retry 'release#3' --reason 'Once more'
run chain submit 'release#3' --output 'Adds ribbons' --verdict failed --reason 'Too thin'
run chain skip 'release#3' --reason 'Good enough'
run chain abort 'release#3' --reason 'Called off'
release 4 passed
run chain submit 'release#4' --output Published
run chain start release --arg version=v5
run chain submit 'release#5' --output 'Adds labels'
run chain start release --arg version=v6
CASEBOOK_REVIEW_IDLE_MS=1 run chain status 'release#5'
run chain clear 'release#6'
run chain start fix-bug --arg bug='A price is zero'
run chain submit fix-bug --step 1 --evidence e1
run chain submit fix-bug --step 2 --evidence t1
run chain submit fix-bug --step 3

# An agent starts in a session of its own, and then moves to this one.
unset CASEBOOK_SESSION
hook() { echo "{\"session_id\": \"ann\", \"hook_event_name\": \"$1\", $2}" | run hook; }
hook UserPromptSubmit '"prompt": "Carry on with the cart"'
(export CLAUDE_CODE_SESSION_ID=ann; mcp recovery resume '{"session": "cart"}')
hook PostToolUse '"tool_name": "Edit", "tool_input": {"file_path": "/tmp/shop/cart.py"}'
hook PostToolUseFailure '"tool_name": "Bash", "tool_input": {"command": "make lint"}, "error": "No rule"'
hook PreCompact '"trigger": "auto"'

mcp mcp-debugger create_debug_session '{"language": "python"}' \
    start_debugging '{"sessionId": "ID", "scriptPath": "/tmp/shop/cart.py"}'
echo '{"version": 2, "runs": {"r": {"chainId": "chain-outline#1", "state": {"currentStep": 1, "totalSteps": 2}}}}' \
    >chain-run-registry.json
run import chain-run-registry.json
echo '{"sessionId": "old", "rollingSummary": {"goal": "Print invoices"}}' >guide.json
run import guide.json
run sessions open shipped
run sessions close --session shipped

python3 "$here/freeze.py" "$CASEBOOK_HOME/casebook.db" "$store"
