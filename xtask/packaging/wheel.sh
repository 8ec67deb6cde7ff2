#!/bin/sh
# `uvx casebook-mcp` looks for a command with the package's name.
exec "${0%/*}/casebook" "$@"
