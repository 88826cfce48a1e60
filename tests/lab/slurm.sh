#!/bin/sh
# slurm.sh DIR: runs a Slurm cluster of two nodes as the first process of namespaces that the caller
# made. Its key, its ports and its processes are seen by nothing outside them.
set -eu

mount -t tmpfs -o mode=755 run /run
mkdir -m 755 /run/munge /run/slurm
ip link set lo up
# Slurm resolves no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname head
echo "127.0.0.1 localhost head node1 node2" >/run/hosts
mount --bind /run/hosts /etc/hosts

cat >"$1/slurm.conf" <<END
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmctldPidFile=/run/slurm/controller.pid
SlurmdPidFile=/run/slurm/%n.pid
SlurmdSpoolDir=/run/slurm/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=pmi2
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
KillWait=2
ReturnToService=2
NodeName=node1 CPUs=2 Port=6818
NodeName=node2 CPUs=2 Port=6819
PartitionName=all Nodes=ALL Default=YES State=UP
END
export SLURM_CONF="$1/slurm.conf"

(umask 077 && head -c 128 /dev/urandom >/run/munge/key)
munged --force --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed
slurmctld -D -c &
until scontrol ping >/dev/null 2>&1; do sleep 0.1; done
for node in node1 node2; do
	mkdir "/run/slurm/$node"
	unshare --uts sh -c "hostname $node && exec slurmd -D -N $node" &
done
until [ "$(sinfo -h -t idle -o %D)" = 2 ]; do sleep 0.1; done
echo "the cluster is up"
wait
