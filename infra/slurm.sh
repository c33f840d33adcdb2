#!/usr/bin/env bash
# Runs a study on a Ray cluster that lives as long as the Slurm job. From an environment with
# spgrow that every node can read:
#   sbatch --nodes=4 --cpus-per-task=32 infra/slurm.sh STUDY [options of `spgrow run`]
# A job that is requeued, or submitted again after its time ran out, resumes the study.
#SBATCH --job-name=spgrow
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?name a study}"

fail() {
    echo "error: $1" >&2
    exit 1
}

stop() {
    trap '' TERM
    # shellcheck disable=SC2046  # one word for each process
    kill $(jobs -p) 2>/dev/null || true
    wait
    sweep "$scratch"
    rm -f "${epilog:-}"
}

# Removes a folder of Ray's, and the processes that SPGROW_RAY_FOLDER marks as its own.
sweep() {
    python -c 'import sys; from spgrow.execution.janitor import sweep; sweep(sys.argv[1])' "$1"
}

# `start LOG ray start ...`. A raylet waits 15 s for its agents, which a busy node can outlast.
start() {
    for _ in 1 2 3; do
        "${@:2}" >"$1" 2>&1 || true
        grep -q 'timed out during startup' "$1" || return 0
    done
}

# What each of the other nodes runs: `join FOLDER ray start ...`.
join() {
    local own=$1-$SLURM_PROCID
    mkdir -m 700 "$own" || exit
    SPGROW_RAY_FOLDER=$own RAY_TMPDIR=$own start "$own/node.log" "${@:2}" --temp-dir="$own/r"
    echo "The study goes on without $SLURMD_NODENAME: $(tail -n 5 "$own/node.log")" >&2
}

command -v spgrow >/dev/null || fail "spgrow is not on PATH. Activate its environment before sbatch."
# Short, for the paths of Ray's sockets. Ray opens its folder to all, so it gets one inside this.
scratch=$(mktemp -d /tmp/spgrow-XXXXXXXX)
trap stop EXIT
trap 'exit 130' TERM # bash runs this once the study, which gets the signal too, has stopped

# The token reaches the nodes in the environment, and so is on no disk and in no command.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
export SPT_NOENV=1 # or a process's title overwrites its mark
export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 # or Slurm loses patience before Ray has ended

others=$((SLURM_JOB_NUM_NODES - 1))
on_others=(srun --exclude="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_PER_TASK")
if ((others > 0)); then
    # A node's name may not resolve, or may lead to loopback. So ask another node where it sees us.
    host=$("${on_others[@]}" --nodes=1 --ntasks=1 printenv SLURM_LAUNCH_NODE_IPADDR) ||
        fail "No other node of the job could be asked for this one's address."
else
    host=127.0.0.1
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # Ray then keeps to that address
fi
port=$((20000 + SLURM_JOB_ID % 5000 * 2)) # jobs may share a node
node=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK"
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)

# Without this file in its home, Ray's head asks cloud metadata addresses where it runs.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
PYTHONUSERBASE=$(python -c 'import site; print(site.getuserbase())')
export PYTHONUSERBASE XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} # its workers need these two
HOME=$scratch SPGROW_RAY_FOLDER=$scratch RAY_TMPDIR=$scratch start "$scratch/head.log" \
    "${node[@]}" --head --node-ip-address="$host" --port="$port" --temp-dir="$scratch/r" \
    --include-dashboard=false --ray-client-server-port=$((port + 1)) &
until grep -qs 'Ray runtime started' "$scratch/head.log"; do
    kill -0 $! 2>/dev/null || fail "Ray's head did not start: $(tail -n 20 "$scratch/head.log")"
    sleep 1
done
echo "Ray's head is at $host:$port."

# The study starts at once, and each of the other nodes gets work when it has joined.
if ((others > 0)); then
    # srun ends its tasks with SIGKILL, so Slurm has to remove their folders, from a shared script.
    epilog=$(mktemp "$PWD/.spgrow-XXXXXXXX")
    printf '%s\n' '#!/bin/bash' "$(declare -f sweep)" "sweep $scratch-\$SLURM_PROCID" >"$epilog"
    chmod 700 "$epilog"
    "${on_others[@]}" --nodes="$others" --ntasks="$others" --no-kill --kill-on-bad-exit=0 --wait=0 \
        --quiet --task-epilog="$epilog" bash -c "$(declare -f start join); join \"\$@\"" \
        join "$scratch" "${node[@]}" --address="$host:$port" &
fi

spgrow run "$@" --ray "$host:$port"
