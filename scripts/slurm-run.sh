#!/bin/bash
# Run a script as a Slurm job that saves its work and requeues before the time limit.
#
#   sbatch [SBATCH_OPTIONS] scripts/slurm-run.sh SCRIPT [ARGS]
#   scripts/slurm-run.sh [--sbatch-option=value ...] SCRIPT [ARGS]
#
# SCRIPT runs once in each task of the job. Its logs are logs/JOBID.out and logs/JOBID.err,
# where the JOBID of an array's task is ARRAYID_TASKID, as squeue shows it.

#SBATCH --job-name=cmv-ner
#SBATCH --requeue
#SBATCH --output=slurm-run-%j.out
#SBATCH --error=slurm-run-%j.err
#SBATCH --open-mode=append

# ---- Site settings: everything that depends on the cluster is in this block. ----------------
# Options given to sbatch, and variables such as SBATCH_ACCOUNT, override these lines.
# Ask for more GPUs with --gres too: Slurm rejects --gpus-per-task and its kin beside it.
##SBATCH --account=your_project
#SBATCH --partition=gpu
#SBATCH --gres=gpu:v100:1
#SBATCH --cpus-per-task=4
#SBATCH --mem=32G
#SBATCH --time=12:00:00
# How many seconds before the time limit a run is told to save its checkpoint.
#SBATCH --signal=B:USR1@300

prepare_environment() {
    # A job inherits the environment that it was submitted from. Add here what that lacks:
    #   source .venv/bin/activate
    export PYTHONUNBUFFERED=1
}

# Ends a job whose time limit is too short for it to ever get anywhere.
max_requeues=100
# ---- End of the site settings. --------------------------------------------------------------

main() {
    # Slurm runs a copy of this file under that name. SLURM_JOB_ID would not tell: it is also
    # set for somebody who submits from inside an allocation.
    if [[ ${0##*/} == slurm_script ]]; then
        run_job "$@"
    else
        submit "$@"
    fi
}

submit() {
    local options=()
    while [[ ${1-} == -* ]]; do
        if [[ $1 == -h || $1 == --help ]]; then
            usage
            exit 0
        fi
        options+=("$1")
        shift
    done
    (($#)) || refuse "no script to run; $(usage)"
    [[ -f $1 ]] || command -v "$1" >/dev/null ||
        refuse "$1: no such script; if it is the value of an option, write --option=$1"
    command -v sbatch >/dev/null || refuse "sbatch was not found; submit from a login node"
    mkdir -p logs || refuse "the folder logs cannot be made here; submit from another folder"
    exec sbatch "${options[@]}" "$0" "$@"
}

run_job() {
    # An array's last task has the array's own SLURM_JOB_ID, which Slurm takes for every task.
    local job=$SLURM_JOB_ID
    [[ -z ${SLURM_ARRAY_TASK_ID-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    mkdir -p logs || refuse "the folder logs cannot be made in $PWD; submit from another folder"
    adopt_log out && exec >>"logs/$job.out"
    adopt_log err && exec 2>>"logs/$job.err"
    (($#)) || refuse "no script to run; $(usage)"

    local requeue_request="$PWD/logs/.$job.requeue" restarts=${SLURM_RESTART_COUNT:-0}
    local status=0 warned=false cancelled=false
    rm -f "$requeue_request"
    trap '' USR1
    log "starts on $SLURM_JOB_NODELIST, attempt $((restarts + 1)): $*"
    # A module that does not load must end the job, not leave it with the wrong software.
    set -e
    prepare_environment
    set +e
    run_tasks "$@"

    if [[ -e $requeue_request ]]; then
        rm -f "$requeue_request"
        status=75
        if $cancelled; then
            log "was stopped by Slurm; the same command resumes it"
        elif ((restarts >= max_requeues)); then
            log "is not requeued after $restarts requeues; give it a longer --time"
        else
            log "requeues"
            scontrol requeue "$job" && exit 0
            log "could not be requeued; the same command resumes it"
        fi
    elif $warned && ((status == 0)); then
        log "was told to save and stop; if the work is unfinished, $1 hid the status 75 (use set -e)"
    fi
    log "ends with status $status"
    exit "$status"
}

# Slurm opens a job's logs before the job can make their folder, and fails without a word if it
# is missing. So they start in the working folder and move. Slurm keeps writing to the moved
# file, which is how its own last words (time limit, out of memory) reach logs/.
adopt_log() {
    local opened="slurm-run-$SLURM_JOB_ID.$1" kept="logs/$job.$1"
    [[ -e $opened ]] || return 1 # The user chose another --output or --error.
    [[ ! -e $kept ]] || cat "$kept" >>"$opened"
    mv -f "$opened" "$kept" || return 1
    ln -sfn "$job.$1" "logs/latest.$1" 2>/dev/null # Array tasks race for the link.
    return 0
}

# Sets status, warned and cancelled.
run_tasks() {
    if [[ -f $1 && $1 == *.py ]]; then
        set -- python "$@"
    elif [[ -f $1 && ! -x $1 ]]; then
        set -- bash "$@"
    elif [[ -f $1 && $1 != */* ]]; then
        set -- "./$1" "${@:2}"
    fi
    # Since Slurm 22.05, srun does not take this over from sbatch.
    export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}
    # A script that calls srun itself would otherwise wait forever for the task that it is in.
    export SLURM_OVERLAP=1
    # A program can ask for the requeue itself, in case a script around it hides its status 75.
    export CMV_NER_REQUEUE_FILE=$requeue_request
    srun --kill-on-bad-exit bash -c "$(declare -f run_task); run_task \"\$@\"" \
        task "$requeue_request" "$@" &
    local step=$! reminder=
    trap 'warned=true' USR1
    trap 'cancelled=true' TERM
    while kill -0 "$step" 2>/dev/null; do
        wait "$step" # A trapped signal ends the wait early.
        if $warned && [[ -z $reminder ]]; then
            log "nears its time limit"
            # Again and again, since a run that is only starting does not listen yet.
            while kill -USR1 "$step" 2>/dev/null; do sleep 5; done &
            reminder=$!
        fi
    done
    wait "$step"
    status=$?
    [[ -z $reminder ]] || kill "$reminder" 2>/dev/null
}

# Slurm signals every process of a task. Shell scripts between here and Python would die of
# USR1, so they inherit it as ignored, while Python sets a handler of its own.
run_task() {
    local requeue_request=$1 status
    trap '' USR1
    trap : TERM
    "${@:2}"
    status=$?
    ((status == 75)) || return "$status"
    # As an exit status, 75 would make srun kill the task that is still saving the checkpoint.
    touch "$requeue_request"
}

usage() {
    echo "usage: scripts/slurm-run.sh [--sbatch-option=value ...] SCRIPT [ARGS]"
}

log() {
    echo "$(date '+%F %T') job $job $*" >&2
}

refuse() {
    echo "error: $*" >&2
    exit 2
}

main "$@"
