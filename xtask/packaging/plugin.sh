#!/bin/sh
# A marketplace offers one plugin to every platform, so the plugin holds each one's binary.
platform=$(uname -sm)
case $platform in
  "Linux x86_64") folder=linux-x64 ;;
  "Linux aarch64") folder=linux-arm64 ;;
  "Darwin x86_64") folder=darwin-x64 ;;
  "Darwin arm64") folder=darwin-arm64 ;;
  *) folder=none ;;
esac
binary=${0%/*}/../libexec/$folder/casebook
if [ ! -x "$binary" ]; then
  echo "error: this plugin has no casebook for $platform; build it from source" >&2
  exit 2
fi
exec "$binary" "$@"
