#!/bin/bash
# A private one-node Slurm that listens on 127.0.0.1 only: starts it, runs COMMAND, stops it.
# Needs root and: apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
# Usage: unshare -n bash slurm.sh COMMAND...
set -eu
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # Slurm cannot resolve its own name in a namespace with a single address
D=$(mktemp -d -t slurm.XXXXXX); chmod 755 "$D"; mkdir "$D/state" "$D/spool"
H=$(hostname -s)
cat > "$D/slurm.conf" <<CONF
ClusterName=citest
SlurmctldHost=$H(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket=$D/munge.sock
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/slurmctld.pid
SlurmdPidFile=$D/slurmd.pid
SlurmctldLogFile=$D/slurmctld.log
SlurmdLogFile=$D/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=3
NodeName=$H NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000 State=UNKNOWN
PartitionName=debug Nodes=$H Default=YES MaxTime=00:30:00 State=UP
CONF
export SLURM_CONF=$D/slurm.conf
PIDS=()
stop() {
  timeout 5 scancel --user=root 2>/dev/null || true
  for _ in $(seq 20); do [ -z "$(timeout 1 squeue -h 2>/dev/null)" ] && break; sleep 0.5; done
  for ((i=${#PIDS[@]}-1; i>=0; i--)); do kill "${PIDS[i]}" 2>/dev/null || true; wait "${PIDS[i]}" 2>/dev/null || true; done
  rm -rf "$D"
}
trap stop EXIT
mungekey --create --keyfile="$D/munge.key"
munged --foreground --socket="$D/munge.sock" --key-file="$D/munge.key" --pid-file="$D/munged.pid" --seed-file="$D/munge.seed" >"$D/munged.out" 2>&1 & PIDS+=($!)
for _ in $(seq 50); do [ -S "$D/munge.sock" ] && break; sleep 0.1; done
slurmctld -D >"$D/slurmctld.out" 2>&1 & PIDS+=($!)
slurmd -D >"$D/slurmd.out" 2>&1 & PIDS+=($!)
for _ in $(seq 40); do [ "$(timeout 1 sinfo -h -o %T 2>/dev/null)" = idle ] && break; sleep 0.5; done
timeout 5 sinfo
"$@"
