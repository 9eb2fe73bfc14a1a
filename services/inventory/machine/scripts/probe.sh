# Reports what the machine is, and changes nothing.
answer system "$(uname -s)"
answer machine-id "$(contents /etc/machine-id)"
answer system-uuid "$(contents /sys/class/dmi/id/product_uuid)"

missing=
for program in flock setsid kubeadm kubelet; do has "$program" || missing="$missing $program"; done
answer missing "$missing"
has kubeadm && answer kubeadm "$(kubeadm version -o short 2>/dev/null)"
has kubelet && answer kubelet "$(kubelet --version 2>/dev/null)"
for socket in /run/containerd/containerd.sock /run/crio/crio.sock /run/cri-dockerd.sock; do
	[ -S "$socket" ] && answer runtime "$socket" && break
done

if [ -e "$lock" ] && has flock && ! try_lock -n; then answer running yes; fi
answer membership "$(membership)"
answer authority "$(contents /etc/kubernetes/pki/ca.crt /var/lib/rancher/*/agent/server-ca.crt | tr '\n' '|')"
answer started "$(contents "$state/started")"
answer finished "$(contents "$state/finished")"
