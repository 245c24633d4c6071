#!/bin/bash
# Run a command beside a real one-node Slurm cluster, which lives only as long as the command.
#
#   tests/slurm/with-cluster.sh python -m pytest tests/slurm
#
# Needs root and Debian's slurm-wlm, munge and iproute2. The cluster has a network namespace of
# its own, so neither its daemons nor TensorFlow's workers can be reached from outside.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "error: $*" >&2
    exit 2
}

if [[ ${1-} != --inside-namespace ]]; then
    (($#)) || fail "usage: tests/slurm/with-cluster.sh COMMAND [ARGS]"
    ((EUID == 0)) || fail "Slurm's daemons need root"
    for program in slurmctld slurmd sbatch munged ip unshare; do
        command -v "$program" >/dev/null ||
            fail "$program is missing; run: apt-get install slurm-wlm munge iproute2"
    done
    exec unshare --net "$0" --inside-namespace "$@"
fi
shift

# Settings meant for a real cluster, or the job that this runs in, must not leak into this one.
unset "${!SLURM_@}" "${!SBATCH_@}" "${!SRUN_@}" "${!SQUEUE_@}" "${!SCANCEL_@}"
cluster=$(mktemp -d -t cmv-slurm.XXXXXX)
export SLURM_CONF=$cluster/slurm.conf
daemons=()

# shellcheck disable=SC2317 # The trap below calls it.
stop_cluster() {
    if ((${#daemons[@]} == 3)); then
        scancel --user=root || true
        for _ in {1..100}; do
            [[ -n $(squeue --noheader) ]] || break
            sleep 0.2
        done
    fi
    for ((i = ${#daemons[@]} - 1; i >= 0; i--)); do
        kill "${daemons[i]}" 2>/dev/null || true
        wait "${daemons[i]}" || true
    done
    rm -rf "$cluster"
}
trap stop_cluster EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

start_daemon() {
    "$@" >>"$cluster/daemons.log" 2>&1 &
    daemons+=($!)
}

wait_until() {
    for _ in {1..300}; do
        if "$@"; then return; fi
        sleep 0.1
    done
    cat "$cluster/daemons.log" >&2
    fail "the cluster did not start"
}

# shellcheck disable=SC2317 # wait_until calls it.
node_is_idle() {
    [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]
}

# Slurm resolves no names on a machine whose only address is the loopback one.
ip link set lo up
ip address add 192.0.2.1/32 dev lo

# The node claims the resources of a V100 node, so that the tests submit with the very defaults
# that scripts/slurm-run.sh ships. Its "GPUs" are device files that nothing opens.
mkdir "$cluster/state" "$cluster/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=cmvtest
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$cluster/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MaxArraySize=2
KillWait=15
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=256000 Gres=gpu:v100:4
PartitionName=gpu Nodes=ALL Default=YES State=UP
CONF
echo "Name=gpu Type=v100 File=/dev/null,/dev/zero,/dev/full,/dev/urandom" >"$cluster/gres.conf"
echo "CgroupPlugin=cgroup/v1" >"$cluster/cgroup.conf"
(umask 077 && head -c 128 /dev/urandom >"$cluster/munge.key")
chmod 755 "$cluster" # munged wants everybody to be able to reach its socket.

start_daemon munged --foreground --key-file="$cluster/munge.key" --socket="$cluster/munge.sock" \
    --pid-file="$cluster/munged.pid" --seed-file="$cluster/munged.seed"
wait_until test -S "$cluster/munge.sock"
start_daemon slurmctld -D
start_daemon slurmd -D -N localhost
wait_until node_is_idle

# The tests submit only where this names the configuration in force.
CMV_NER_TEST_CLUSTER=$SLURM_CONF "$@"
