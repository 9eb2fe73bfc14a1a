#!/usr/bin/env bash
# Brings compose.yaml up against the sandbox, and runs a job through it.
#
# It starts a Docker engine of its own, in network, mount and process namespaces
# of its own, so it leaves the host and any engine there alone. No image can be
# pulled in there: NATS' is made from the Go module and busybox.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
export PATH=$PATH:/usr/sbin
. "$repo/test/release/story.sh"

prepare() {
  [ "$(id -u)" = 0 ] || { echo "This needs root." >&2 && exit 1; }
  for program in dockerd docker ip unshare busybox; do
    command -v $program >/dev/null || { echo "This needs $program. On Debian: apt-get install docker.io iproute2 busybox-static" >&2 && exit 1; }
  done
  work=$(mktemp -d)
  # The engine leaves these empty directories on the host.
  leftovers=()
  [ -d /opt/containerd ] || leftovers=(/opt/containerd/{bin,lib,})
  trap 'rmdir /sys/fs/cgroup/{,*/}"paddock-${work##*/}" "${leftovers[@]}" 2>/dev/null || true; rm -rf "$work"' EXIT
  if ! command -v docker-compose >/dev/null && ! docker compose version >/dev/null 2>&1; then
    micromamba create --yes --quiet --prefix "$work/compose" --override-channels --channel conda-forge docker-compose
    PATH=$PATH:$work/compose/bin
  fi
  mkdir "$work/nats"
  (cd "$repo" && go build -o "$work/nats/nats-server" github.com/nats-io/nats-server/v2)
  cp "$(command -v busybox)" "$work/nats/wget"
  printf 'FROM scratch\nCOPY nats-server wget /usr/local/bin/\nENTRYPOINT ["nats-server"]\n' >"$work/nats/Dockerfile"
  # The sandbox builds and downloads what it needs on its first start.
  start_sandbox && kill "$sandbox" && wait "$sandbox"
  unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$work"
}

start_engine() {
  ip link set lo up
  mount -t tmpfs tmpfs /run
  [ ! -d /etc/docker ] || mount -t tmpfs tmpfs /etc/docker
  # The engine raises these for the whole host, unless they look high enough.
  for limit in root_maxkeys root_maxbytes; do
    echo 100000000 >"/run/$limit" && mount --bind "/run/$limit" "/proc/sys/kernel/keys/$limit"
  done
  mkdir "$work/engine" && mount -t tmpfs tmpfs "$work/engine"
  export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=${DOCKER_CONFIG:-$work/docker} DOCKER_BUILDKIT=0
  unset DOCKER_CONTEXT
  dockerd --data-root "$work/engine" --cgroup-parent "/paddock-${work##*/}" --storage-driver vfs --iptables=false --ip-masq=false >"$work/dockerd.log" 2>&1 &
  await 120 docker info || { cat "$work/dockerd.log" && exit 1; }
}

compose() {
  if command -v docker-compose >/dev/null; then docker-compose "$@"; else docker compose "$@"; fi
}

check() {
  work=$1
  [ $$ = 1 ] || { echo "Run this without arguments." >&2 && exit 2; }
  start_engine
  start_sandbox
  export NATS_IMAGE=nats:local PADDOCK_IMAGE=paddock:local
  docker build --quiet --tag $NATS_IMAGE "$work/nats"
  docker build --quiet --tag $PADDOCK_IMAGE --target prebuilt --file "$repo/deploy/Dockerfile" "$repo/bin/image"
  docker image ls

  mkdir "$work/project" && cd "$work/project"
  cp -R "$repo/compose.yaml" "$repo/deploy" .
  deploy/compose/new-env.sh >.env
  trap 'status=$?; [ $status = 0 ] || compose logs --tail 20; compose down --volumes' EXIT
  compose up --detach --wait
  . ./.env
  export PADDOCK_NATS_USER=admin PADDOCK_NATS_PASSWORD=$ADMIN_PASSWORD PADDOCK_PATIENCE=1m PADDOCK_ACCEPT_TIMEOUT=1m
  run_story "$repo/bin/paddock"

  # The records are in the volume, and outlive every container.
  compose down
  compose up --detach --wait
  busybox wget -q -O - --header "Authorization: Bearer $ADMIN_TOKEN" http://127.0.0.1:8080/v1/jobs | grep -o '"phase": *"Succeeded"'
  echo "compose.yaml ran the job."
}

if [ $# = 0 ]; then prepare; else check "$1"; fi
