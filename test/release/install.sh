#!/usr/bin/env bash
# Installs paddock outside the checkout, from dist/ and with `go install`, and runs a job with each.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
. "$repo/test/release/story.sh"
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"

mkdir archive
tar -xzf "$repo"/dist/paddock-*-"$(go env GOOS)-$(go env GOARCH)".tar.gz -C archive --strip-components 1

# Go fetches Paddock alone with git, which is told that its address is this checkout.
module=github.com/paddock-project/paddock
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$repo.insteadOf" GIT_CONFIG_VALUE_0="https://$module" GIT_ALLOW_PROTOCOL=file \
  GOPRIVATE=$module GOBIN=$work/installed go install "$module/cmd/paddock@$(git -C "$repo" rev-parse HEAD)"

start_sandbox
for source in archive installed; do
  echo "== $source"
  "$source/paddock" serve --data-dir "$source-data" --nats-listen 127.0.0.1:0 >"$source.log" 2>&1 &
  serve=$!
  await 60 test -f "$source-data/client.url" || { cat "$source.log" && exit 1; }
  export NATS_URL=$(cat "$source-data/client.url") PADDOCK_PATIENCE=1m PADDOCK_ACCEPT_TIMEOUT=1m
  run_story "$source/paddock"
  kill "$serve" && wait "$serve"
done
echo "Both installations ran the job."
