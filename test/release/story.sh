# What install.sh and compose.sh share. They set $repo and $work.

# await SECONDS COMMAND... repeats a command until it succeeds.
await() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "Gave up waiting for: ${*:2}" >&2 && return 1; }
    sleep 0.5
  done
}

start_sandbox() {
  "$repo/bin/paddock-sandbox" up --dir "$work/sandbox" --nodes 2 >"$work/sandbox.log" 2>&1 &
  sandbox=$!
  export KUBECONFIG=$work/sandbox/kubeconfig
  await 1800 sandbox_is_up_or_dead
  [ -f "$KUBECONFIG" ] || { cat "$work/sandbox.log" >&2 && return 1; }
}

sandbox_is_up_or_dead() { [ -f "$KUBECONFIG" ] || ! kill -0 "$sandbox"; }

# run_story PADDOCK lends two nodes out, runs a job on them, and takes them back.
run_story() {
  local id
  "$1" version
  "$1" node add node-1 node-2
  "$1" spark create etl --count 2
  id=$("$1" spark submit etl -f "$repo/test/demo/pi.yaml" -o json | grep -o 'op-[0-9a-f]\{20\}' | sed -n 1p)
  "$1" spark release etl
  "$1" job logs "$id" | grep .
  "$1" node delete node-1 node-2
  "$1" doctor
}
