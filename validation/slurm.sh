#!/usr/bin/env bash
# Starts a one-node SLURM on loopback, runs a cohort through it, and checks the tables and the queue.
# As root, with Debian's slurm-wlm and munge, from the repository's root: validation/slurm.sh
set -euo pipefail
python=${PYTHON:-$PWD/.venv/bin/python}
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
export SLURM_CONF=$work/slurm.conf DASK_JOBQUEUE__SLURM__INTERFACE=lo
daemon_pids=()
trap 'kill "${daemon_pids[@]}"; wait; rm -rf "$work"' EXIT

# Start munge, which authenticates SLURM's messages, and then SLURM, and wait for an idle node.
mkdir state spool
cat >slurm.conf <<CONF
ClusterName=check
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 NodeHostname=$(hostname -s) CPUs=2 RealMemory=8000
PartitionName=short Nodes=node Default=YES
CONF
head -c 128 /dev/urandom >munge.key
chmod 400 munge.key
munged --foreground --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
    --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" 2>munge.log &
daemon_pids+=($!)
sleep 1
slurmctld -D 2>slurmctld.log &
daemon_pids+=($!)
slurmd -D -N node 2>slurmd.log &
daemon_pids+=($!)
timeout 60 bash -c 'until sinfo --noheader 2>/dev/null | grep -q idle; do sleep 1; done' ||
    { tail ./*.log; exit 1; }

# The same run must give the same tables locally and through SLURM.
eqtlnet() { "$python" -m eqtlnet "$@"; }
eqtlnet demo --out demo >/dev/null
run_arguments=(run --expression demo/demo_inputs/cells.h5ad --genotypes demo/demo_inputs/genotypes
    --genes demo/demo_inputs/genes.tsv --permutations 1000 --method 2spls --bootstrap 20)
slurm_flags=(--scheduler slurm --slurm.cores 1 --slurm.memory 3G --slurm.jobs 2
    --slurm.walltime 00:10:00)
eqtlnet "${run_arguments[@]}" --out local >/dev/null
eqtlnet "${run_arguments[@]}" --out "on a cluster" "${slurm_flags[@]}" \
    --slurm.partition short >/dev/null
"$python" - <<'PYTHON'
import pandas
for name in ("cis", "trans", "genes", "finemap", "edges"):
    local = pandas.read_parquet(f"local/{name}.parquet")
    through_slurm = pandas.read_parquet(f"on a cluster/{name}.parquet")
    pandas.testing.assert_frame_equal(local, through_slurm, check_exact=True)
print("The tables are the same.")
PYTHON

# Both of these runs must fail.
echo "A partition that does not exist, and workers that cannot start:"
eqtlnet "${run_arguments[@]}" --out refused "${slurm_flags[@]}" --slurm.partition absent && exit 1
DASK_JOBQUEUE__SLURM__PYTHON=/no/python \
    eqtlnet "${run_arguments[@]}" --out failed "${slurm_flags[@]}" && exit 1

# The queue must empty, and no worker may outlive its job.
timeout 90 bash -c 'while squeue --noheader | grep -q .; do sleep 1; done'
pgrep --list-full --full "dask_worker.*$work" && exit 1
echo "$(scontrol show jobs | grep -c JobName=eqtlnet) jobs ran, and no job or worker is left."
