#!/bin/sh
# The first process of the User Mode Linux in test_nfs.py, which has no network but its loopback.
# It serves a tmpfs by NFS, mounts that once for each host, and runs $WORK/trial.sh.
# Each mount has a page cache of its own, as a host has.
exec 2>&1
set -e
tools=$WORK/tools
export PATH=$tools/sbin:$tools/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin
trap '$tools/bin/busybox poweroff -f' EXIT

mount -t proc none /proc
mount -t sysfs none /sys
mkdir /dev/shm
for folder in /run /var/lib /dev/shm /mnt; do mount -t tmpfs none $folder; done
mkdir -p /run/rpcbind /run/tmp /var/lib/nfs /mnt/server /mnt/shared
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
ip link set lo up

for module in oid_registry sunrpc grace lockd nfs_acl auth_rpcgss nfsd netfs fscache nfs nfsv3; do
    "$tools/bin/busybox" insmod "$(find "$tools/usr/lib/uml" -name $module.ko)"
done
mount -t nfsd none /proc/fs/nfsd
{ cat /etc/passwd; echo _rpc:x:199:65534::/run/rpcbind:/bin/false; } > /run/passwd
mount --bind /run/passwd /etc/passwd

export LD_LIBRARY_PATH="$(dirname "$(find "$tools" -name libwrap.so.0)")"
mount -t tmpfs none /mnt/server
rpcbind
exportfs -i -o rw,fsid=1,no_root_squash,insecure,no_subtree_check 127.0.0.1:/mnt/server
rpc.mountd -N 4
rpc.nfsd -N 4 2
for host in 0 1 2; do
    mkdir /mnt/host$host
    mount.nfs 127.0.0.1:/mnt/server /mnt/host$host -o vers=3,tcp,nolock,nosharecache
done

TMPDIR=/run/tmp sh "$WORK/trial.sh"
