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
set -euo pipefail
: "${1:?name a study}"

scratch=$(mktemp -d /tmp/spgrow-XXXXXXXX) # short, for the paths of Ray's sockets
steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# The token reaches the nodes in the environment, and so is on no disk and in no command.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

host=$(getent ahostsv4 "$SLURMD_NODENAME" | awk 'NR == 1 { print $1 }')
port=$((20000 + SLURM_JOB_ID % 5000 * 2)) # jobs may share a node
node=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK"
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)

# Without this file in its home, Ray's head asks cloud metadata addresses where it runs.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
user_base=$(python -c 'import site; print(site.getuserbase())')
HOME=$scratch PYTHONUSERBASE=$user_base "${node[@]}" --head --node-ip-address="$host" \
    --port="$port" --temp-dir="$scratch" --include-dashboard=false \
    --ray-client-server-port=$((port + 1)) >"$scratch/head.log" 2>&1 &
steps+=($!)
until grep -qs 'Ray runtime started' "$scratch/head.log"; do
    kill -0 "${steps[0]}" 2>/dev/null || { cat "$scratch/head.log" >&2; exit 1; }
    sleep 1
done

# The study starts at once, and each of the other nodes gets work when it has joined.
if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    # shellcheck disable=SC2016  # each node expands the quoted script itself
    srun --nodes="$others" --ntasks="$others" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        --exclude="$SLURMD_NODENAME" --no-kill --kill-on-bad-exit=0 --wait=0 bash -c '
        mkdir -p -m 700 "$0"
        own=$(getent ahostsv4 "$SLURMD_NODENAME" | awk "NR == 1 { print \$1 }")
        exec "$@" --node-ip-address="$own"' "$scratch" "${node[@]}" --address="$host:$port" &
    steps+=($!)
fi

spgrow run "$@" --ray "$host:$port"
