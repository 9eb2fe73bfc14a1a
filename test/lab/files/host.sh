#!/bin/sh
# Runs on the host for as long as the lab does. All that the lab makes belongs
# to unnamed namespaces, and goes when standard input is closed, however its
# writer ends. Only cgroups and files outlast a process; this removes them.
set -eu

tidy() {
	rm -f "$LAB_DIR/ready"
	[ -f "$LAB_DIR/cgroups" ] || return 0
	while read -r group _; do
		for _ in $(seq 100); do # a cgroup stays busy for a moment after its last process
			[ -d "$group" ] || break
			find "$group" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
		done
		[ ! -d "$group" ] || { echo "cannot remove the cgroup $group" >&2 && return 1; }
	done <"$LAB_DIR/cgroups"
	rm -rf --one-file-system "$LAB_DIR/cgroups" "$LAB_DIR/state"
}

# Lists the lab's cgroup in each hierarchy, with the hierarchy's mount point.
list_cgroups() {
	name=paddock-lab-$$
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
		# In cgroup v2, only the root may have both processes and children with controllers.
		echo "/sys/fs/cgroup/$name /sys/fs/cgroup"
		return
	fi
	findmnt -rn -t cgroup,cgroup2 -o TARGET,FS-OPTIONS | while read -r mount options; do
		current=/
		while IFS=: read -r _ controllers path; do
			case ",$options," in *",$controllers,"*) current=$path ;; esac
		done </proc/self/cgroup
		[ -d "$mount$current" ] || current=/ # a container may see only its own part
		echo "$mount${current%/}/$name $mount"
	done
}

tidy # after a lab whose host lost power
trap tidy EXIT
rm -rf "$LAB_DIR/logs"
mkdir -p "$LAB_DIR/logs" "$LAB_DIR/state"
list_cgroups >"$LAB_DIR/cgroups"
while read -r group _; do
	mkdir "$group"
	if [ -f "$group/cpuset.cpus" ] && [ -f "$group/cgroup.clone_children" ]; then
		cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
		cat "$group/../cpuset.mems" >"$group/cpuset.mems"
		echo 1 >"$group/cgroup.clone_children"
	fi
	# By default all the machines together would weigh as much as one process.
	[ ! -f "$group/cpu.shares" ] || echo 8192 >"$group/cpu.shares"
	for controller in $(cat "$group/cgroup.controllers" 2>/dev/null); do
		echo "+$controller" >"$group/cgroup.subtree_control"
	done
done <"$LAB_DIR/cgroups"

unshare --mount --propagation private --net --uts --ipc --pid --fork --kill-child sh "$LAB_DIR/files/hub.sh" "$@"
