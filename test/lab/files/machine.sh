#!/bin/sh
# machine.sh N: boots a bare machine at 10.213.0.N, and runs it until standard input is closed.
set -eu
n=$1
dir=$LAB_DIR/state/machines/$n
root=$dir/root

if [ "${2:-}" != init ]; then
	[ "$(hostname)" = hub ] || { echo "a machine must be started inside the lab" >&2 && exit 1; }
	exec unshare --mount --propagation private --net --uts --ipc --pid --fork --kill-child sh -ec '
		while read -r group _; do
			mkdir "$group/$1"
			echo 0 >"$group/$1/cgroup.procs"
		done <"$LAB_DIR/cgroups"
		exec unshare --cgroup sh "$0" "$1" init' "$0" "$n"
fi
[ $$ = 1 ]
read -r pid _ </proc/self/stat # still the hub's /proc, and so the hub's number
hostname "machine-$n"

ip link add eth0 type veth peer name "machine$n" netns /proc/1/ns/net
nsenter --net=/proc/1/ns/net sh -ec "ip link set machine$n master br0 up; ip route add 10.215.$n.0/24 via 10.213.0.$n"
# A Service can lead from the hub back to the machine that called it.
nsenter --net=/proc/1/ns/net ip link set "machine$n" type bridge_slave hairpin on
ip link set lo up
ip address add "10.213.0.$n/24" dev eth0
ip link set eth0 up
ip route add default via 10.213.0.1
echo 1 >/proc/sys/net/ipv4/ip_forward

# The machine has a root of its own. Of the host's files it sees /usr, read-only, and /dev.
umask 022
mkdir -p "$root" "$LAB_DIR/logs/machine-$n"
mount --bind "$root" "$root"
cd "$root"
mkdir -p dev etc/cni/net.d etc/containerd/certs.d/registry.lab etc/pam.d etc/ssh home/ops opt/kubernetes proc root run sys usr var/lib var/log
install -d -m 1777 tmp
for merged in bin sbin lib lib64; do ln -s "usr/$merged" "$merged"; done
ln -s /run var/run
mount -o bind,ro /usr usr
mount -o bind,ro "$LAB_KUBERNETES" opt/kubernetes
mount --bind "$LAB_DIR/logs/machine-$n" var/log
mount --rbind /dev dev
for memory in run dev/shm usr/local; do mount -t tmpfs -o mode=755 tmpfs "$memory"; done
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
[ -f /sys/fs/cgroup/cgroup.controllers ] || mount -t tmpfs tmpfs sys/fs/cgroup
while read -r group mount; do
	mkdir -p ".$mount"
	mount --bind "$group/$n" ".$mount"
done <"$LAB_DIR/cgroups"
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then # cgroup v2 keeps processes in leaves
	mkdir sys/fs/cgroup/init
	echo 0 >sys/fs/cgroup/init/cgroup.procs
	for controller in $(cat sys/fs/cgroup/cgroup.controllers); do echo "+$controller" >sys/fs/cgroup/cgroup.subtree_control; done
fi
# The kernel's settings are the host's. The kubelet is shown the values that it would set.
for settings in kernel vm fs; do mount -o bind,ro "proc/sys/$settings" "proc/sys/$settings"; done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	shown=$(mktemp -p run)
	echo "${setting#*=}" >"$shown"
	mount --bind "$shown" "proc/sys/${setting%=*}"
done

mkdir usr/local/bin run/sshd
ln -s /opt/kubernetes/bin/kubeadm /opt/kubernetes/bin/kubelet usr/local/bin/
install "$LAB_DIR/files/systemctl.sh" usr/local/bin/systemctl
cp -a /etc/alternatives etc/
cp -L /etc/os-release etc/
cp "$LAB_DIR/files/containerd.toml" etc/containerd/config.toml
cp "$LAB_DIR/files/sshd_config" etc/ssh/
cp "$LAB_DIR/state/ssh-key.pub" etc/ssh/authorized_keys
printf 'server = "%s"\n[host."%s"]\n' http://10.213.0.1:5000 http://10.213.0.1:5000 >etc/containerd/certs.d/registry.lab/hosts.toml
sed "s/@N@/$n/" "$LAB_DIR/files/cni.json" >etc/cni/net.d/10-lab.conflist
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
printf '127.0.0.1 localhost\n10.213.0.%s machine-%s\n' "$n" "$n" >etc/hosts
echo 'nameserver 10.213.0.1' >etc/resolv.conf
printf '%s\n' root:x:0:0::/root:/bin/bash ops:x:1000:1000::/home/ops:/bin/bash sshd:x:100:100::/run/sshd:/bin/false >etc/passwd
printf '%s\n' root:x:0: ops:x:1000: sshd:x:100: >etc/group
printf 'root:*:::::::\nops:%s:::::::\n' "$(busybox mkpasswd -m sha512 "$LAB_PASSWORD")" >etc/shadow
printf '%s required pam_permit.so\n' auth account session >etc/pam.d/other
printf 'Defaults logfile=/var/log/sudo.log\nops ALL=(ALL) NOPASSWD: ALL\n' >etc/sudoers
for type in ed25519 ecdsa; do ssh-keygen -q -t "$type" -N '' -f "etc/ssh/ssh_host_${type}_key"; done

exec 4>"$dir/pid"
pivot_root . tmp
umount --lazy /tmp
cd /
mount --make-rshared /
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
containerd >/var/log/containerd.log 2>&1 4>&- &
until ctr version >/dev/null 2>&1; do sleep 0.1; done
/usr/sbin/sshd -E /var/log/sshd.log 4>&-
systemctl start kubelet 4>&-
echo "$pid" >&4
cat >/dev/null # not exec: this shell reaps orphans
