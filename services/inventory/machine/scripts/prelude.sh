# Comes before each script. POSIX sh, run as root.
set -u
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/opt/bin
state=/var/lib/paddock
lock=/run/paddock.lock
undone=/run/paddock.undone
log=/var/log/paddock-join.log
# Holds the token while a join runs. It is in memory, so a reboot leaves none.
work=/run/paddock

answer() { printf '\npaddock:%s=%s\n' "$1" "$2"; }
has() { command -v "$1" >/dev/null 2>&1; }
contents() { cat "$@" 2>/dev/null; }
private() { (umask 077 && "$@"); }

# The kernel drops the lock when this shell ends, however it ends.
try_lock() { private touch "$lock" && exec 9>>"$lock" && flock "$@" 9; }
need_lock() { try_lock "$@" || { answer busy yes && exit 0; }; }

# Prints the file by which this machine's kubelet belongs to a cluster, if any.
membership() {
	for file in /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt \
		/var/lib/kubelet/kubeconfig /var/lib/rancher/*/agent/kubelet.kubeconfig /var/lib/k0s/kubelet.conf; do
		[ -e "$file" ] && echo "$file" && return
	done
}

answer root yes
