# Stands in for kubeadm: it leaves the files that the real one leaves, in the same order.
etc=$ROOT/etc/kubernetes
[ "$1" = version ] && exec cat "$ROOT/version"
echo "$*" >>"$ROOT/calls"
case $1 in
join)
	[ -e "$etc/pki/ca.crt" ] && echo "[ERROR FileAvailable--etc-kubernetes-pki-ca.crt]" && exit 1
	mkdir -p "$etc/pki"
	sed -n 's/.*certificate-authority-data: //p' "$(sed -n 's/.*kubeConfigPath: //p' "$3")" | base64 -d >"$etc/pki/ca.crt"
	cp "$3" "$etc/bootstrap-kubelet.conf"
	while [ -e "$ROOT/hold" ]; do sleep 0.05; done
	[ -e "$ROOT/fail" ] && cat "$3" "$ROOT/fail" && exit 1
	touch "$etc/kubelet.conf"
	rm "$etc/bootstrap-kubelet.conf"
	cp "$3" "$ROOT/join.yaml"
	;;
reset) rm -rf "$etc" "$ROOT/join.yaml" ;;
esac
