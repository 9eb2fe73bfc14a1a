# Joins the machine. It writes to a file and not to the connection, so that it
# runs to its end even if the connection breaks.
need_lock -w 1
# Another attempt may have run since the probe, or a reset overtaken this one.
if [ -e "$state/started" ] || [ -n "$(membership)" ] || [ "$(contents "$undone")" = "$join_id" ]; then
	answer busy yes
	exit 0
fi

trap 'rm -rf "$work"' EXIT
# Told to stop, as at a shutdown, it leaves a half-done join for the next try, and nothing running without the lock.
trap '[ -z "${!:-}" ] || kill -s KILL -- "-$!"; answer busy yes; exit 0' HUP INT TERM
trap 'exit 1' PIPE
save() { printf '%s\n' "$2" >"$1"; }
rm -rf "$work" "$log"
private mkdir -p "$state" "$work" && private touch "$log" &&
	private save "$work/discovery.conf" "$discovery" &&
	private save "$work/join.yaml" "$configuration" &&
	private save "$work/command" "$join_command" &&
	save "$state/started" "$join_id" || exit 1
sync "$state/started" 2>/dev/null

(
	export PADDOCK_NODE_NAME="$node_name" PADDOCK_NODE_LABEL="$node_label" PADDOCK_NODE_TAINT="$node_taint"
	export PADDOCK_JOIN_CONFIG="$work/join.yaml"
	# Only on request: a daemon that the command starts would keep it in its environment.
	[ -z "$join_secret" ] || export PADDOCK_JOIN_SECRET="$join_secret"
	# A session of its own lets a reset stop all of it. A daemon must not inherit the lock.
	exec setsid sh -e "$work/command" >"$log" 2>&1 9>&-
) &
save "$work/pid" $!
if wait $!; then
	save "$state/finished" "$join_id"
else
	status=$?
	tail -n 200 "$log" >&2
	# kubeadm only says that the kubelet did not start. Its own last words say why.
	if [ -e /var/lib/kubelet/config.yaml ] && has journalctl; then
		journalctl --quiet --no-pager --output cat --identifier kubelet --lines 2 >&2
	fi
	answer status "$status"
	exit 1
fi
