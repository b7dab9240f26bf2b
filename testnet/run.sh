#!/bin/sh
# Runs real peers under load and faults. See docs/testnet.md, or pass --help.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
go build -C "$root" -o dist/testnet ./testnet
exec "$root/dist/testnet" --source "$root" "$@"
