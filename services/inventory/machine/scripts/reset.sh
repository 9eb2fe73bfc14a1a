# Undoes the join $join_id, and no other.
ours() { [ "$(contents "$state/started")" = "$join_id" ]; }

if ! try_lock -n; then
	if ours && pid=$(contents "$work/pid"); then kill -s KILL -- "-$pid" 2>/dev/null; fi
	need_lock -w 10
fi
echo "$join_id" >"$undone"
ours || exit 0

undo() {
	if [ -x /etc/paddock/reset ]; then
		/etc/paddock/reset
	elif has k3s-agent-uninstall.sh; then
		k3s-agent-uninstall.sh
	elif has rke2-uninstall.sh && [ -d /var/lib/rancher/rke2/agent ]; then
		rke2-uninstall.sh
	elif has kubeadm; then
		kubeadm reset --force ${runtime:+--cri-socket "unix://$runtime"}
	fi
}
private touch "$log"
rm -f "$state/finished"
if ! undo >>"$log" 2>&1 9>&-; then
	tail -n 200 "$log" >&2
	exit 1
fi
# kubeadm reset succeeds even where it could do nothing.
if [ -n "$(membership)" ]; then
	tail -n 200 "$log" >&2
	echo "$(membership) is still there, so the kubelet would register again" >&2
	exit 1
fi
rm -rf "$work" "$state/started"
