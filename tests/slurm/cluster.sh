#!/usr/bin/env bash
# cluster.sh COMMAND... runs COMMAND beside a real Slurm of two nodes. Needs Debian 12 and root.
#
# The packages are only unpacked. The cluster has its own processes, mounts and network, which is a
# loopback interface alone, so it reaches nothing and ends with COMMAND.
set -euo pipefail

unpack_and_isolate() {
  cluster=$(mktemp -d)
  trap 'rm -rf "$cluster"' EXIT
  env -C "$cluster" apt-get download -qq --option APT::Sandbox::User=root \
    slurm{ctld,d,-client,-wlm-basic-plugins} libhwloc15 liblua5.1-0 libmunge2
  for package in "$cluster"/*.deb; do dpkg --extract "$package" "$cluster/packages"; done
  GPUPROC_CLUSTER=$cluster unshare --net --mount --pid --fork --mount-proc --uts "$0" "$@"
}

configure() {
  export SLURM_CONF=$1/slurm.conf
  printf '%s\n' >"$SLURM_CONF" \
    ClusterName=gpuproc SlurmctldHost=localhost SlurmUser=root AuthType=auth/none CredType=cred/none \
    "StateSaveLocation=$1" "SlurmdSpoolDir=$1/%n" "SlurmctldPidFile=$1/pid" "SlurmdPidFile=$1/%n.pid" \
    ProctrackType=proctrack/pgid SlurmdParameters=config_overrides MailProg=/bin/true \
    SelectType=select/cons_tres SelectTypeParameters=CR_CPU GresTypes=gpu \
    SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0 \
    'NodeName=node1 NodeHostname=localhost Port=7101 CPUs=32 Gres=gpu:4' \
    'NodeName=node2 NodeHostname=localhost Port=7102 CPUs=32 Gres=gpu:4' \
    'PartitionName=main Nodes=ALL Default=YES'
  # Slurm wants a device file for each GPU. These stand in, and the jobs run on the CPU.
  for gpu in 0 1 2 3; do mknod "$1/gpu$gpu" c 1 3; done
  echo "Name=gpu File=$1/gpu[0-3]" >"$1/gres.conf"
}

start() {
  hostname localhost
  ip link set lo up
  # Without a second address, the resolver takes IPv4 to be off.
  ip address add 127.0.0.2/8 dev lo
  # The daemons tell their roles by their names, and slurmd starts its helper from /usr/sbin.
  for daemon in "$1"/packages/usr/sbin/*-wlm; do mv "$daemon" "${daemon%-wlm}"; done
  mount --types overlay --options "lowerdir=$1/packages/usr:/usr" packages /usr
  /usr/sbin/slurmctld -D &>"$1/controller.log" &
  for node in node1 node2; do /usr/sbin/slurmd -D -N $node &>"$1/$node.log" & done
  for _ in {1..150}; do
    [[ $(sinfo --noheader --states idle --format %D 2>/dev/null) == 2 ]] && return
    sleep 0.2
  done
  tail "$1"/*.log >&2
  return 1
}

if [[ -v GPUPROC_CLUSTER ]]; then
  configure "$GPUPROC_CLUSTER"
  start "$GPUPROC_CLUSTER"
  "$@"
else
  unpack_and_isolate "$@"
fi
