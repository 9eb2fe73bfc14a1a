#!/bin/sh
# Stands in for systemd on a lab machine, with kubeadm's kubelet unit as its only unit.
pidfile=/run/kubelet.pid

supervise() {
	echo $$ >$pidfile
	while :; do
		if [ -f /var/lib/kubelet/config.yaml ] && [ -f /var/lib/kubelet/kubeadm-flags.env ]; then
			. /var/lib/kubelet/kubeadm-flags.env
			# shellcheck disable=SC2086
			kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
				--config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
		else
			echo "no kubelet configuration"
		fi
		sleep 2
	done
}
start() {
	[ -f $pidfile ] && return
	setsid env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin "$0" supervise kubelet >>/var/log/kubelet.log 2>&1 </dev/null &
	until [ -s $pidfile ]; do sleep 0.05; done
}
stop() {
	[ -f $pidfile ] || return 0
	group=$(cat $pidfile)
	while kill -s KILL -- "-$group" 2>/dev/null; do sleep 0.05; done
	rm $pidfile
}

case "$1 ${2:-}" in
"daemon-reload ") ;;
"supervise kubelet" | "start kubelet" | "stop kubelet") "$1" ;;
"restart kubelet") stop && start ;;
"status kubelet") echo "Loaded: loaded" ;;
"is-enabled kubelet") echo enabled ;;
"is-active kubelet") [ -f $pidfile ] && echo active ;;
*) echo "Loaded: not-found" && exit 4 ;;
esac
