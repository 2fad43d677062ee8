#!/bin/busybox sh
# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=dash
# The first process of a test guest. Its root is the host's, read-only under a layer in memory, so
# every program is where it is on the host. tests/e2e/guests.py is the other end.
set -eu
# From the kernel's command line: the one folder that both sides write, and when to give up.
# With with_systemd=yes there, systemd takes over as the first process.
: "${folder:?}" "${lifetime_s:?}"

/bin/busybox --install -s /bin
mkdir -p /proc /host /layer /guest
mount -t proc proc /proc
mount -t devtmpfs dev /dev
(sleep "$lifetime_s" && poweroff -f) &
modprobe -a virtio_pci 9pnet_virtio 9p overlay

share=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$share,ro,cache=loose" root /host
mount -t tmpfs layer /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work guest /guest

mount -t proc proc /guest/proc
mount -t sysfs sys /guest/sys
mount -t devtmpfs dev /guest/dev
mount -t tmpfs run /guest/run
mkdir -p /guest/dev/shm /guest/run/busybox /guest/usr/lib/modules "/guest$folder"
ln -s /proc/self/fd /guest/dev/fd
mount -t tmpfs shm /guest/dev/shm
mount --bind /lib/modules /guest/usr/lib/modules
mount -t 9p -o "$share,cache=mmap" folder "/guest$folder"
cp /bin/busybox /guest/run/busybox
chroot /guest /run/busybox/busybox --install -s /run/busybox
ip link set lo up

# Each line on the second serial port names a script to run.
run_jobs() {
	exec </dev/ttyS1
	stty -echo
	: >"/guest$folder/jobs/ready"
	while read -r name; do
		job=$folder/jobs/$name
		(
			status=0
			# A shell has its background jobs ignore SIGINT.
			setsid chroot /guest /usr/bin/env --default-signal /bin/sh "$job.sh" \
				</dev/null >"/guest$job.stdout" 2>"/guest$job.stderr" || status=$?
			echo "$status" >"/guest$job.status"
		) &
	done
}

# Of the services that the host starts at boot, the guest starts only the journal.
become_systemd() {
	for hidden in /guest/etc/systemd /guest/usr/lib/systemd/system-generators \
		/guest/usr/lib/systemd/system/*.target.wants; do
		mount -t tmpfs empty "$hidden"
	done
	mkdir /guest/etc/systemd/system
	ln -s /usr/lib/systemd/system/systemd-journald.service \
		/guest/usr/lib/systemd/system/sysinit.target.wants
	# If the host is a container, these would make systemd and dpkg take the guest for one.
	rm -f /guest/.dockerenv /guest/usr/sbin/policy-rc.d
	run_jobs &
	exec chroot /guest /usr/lib/systemd/systemd --unit=basic.target
}

export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/run/busybox HOME=/root
[ -z "${with_systemd-}" ] || become_systemd
run_jobs
