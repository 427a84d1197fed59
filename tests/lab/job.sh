#!/bin/bash
# job.sh MPI HOW MODE: a batch script for both schedulers, with one rank on each host.
#
#   MPI   openmpi, mpich, lam, or intel (the one in I_MPI_ROOT)
#   HOW   ssh, selfssh (ssh $HOSTNAME mpirun), native (the scheduler starts the daemons) or srun
#   MODE  one of rank.c's, or envi (no environment), setsid (a session of its own), pidns (a pid namespace)
mpi=$1 how=$2 mode=$3

if [[ -n ${PE_HOSTFILE:-} && -z ${SLURM_JOB_ID:-} ]]; then
    hosts=$(cut -d' ' -f1 "$PE_HOSTFILE")
elif [[ -n ${PBS_NODEFILE:-}${LSB_DJOB_HOSTFILE:-} ]]; then
    hosts=$(uniq "${PBS_NODEFILE:-$LSB_DJOB_HOSTFILE}")
else
    hosts=$(scontrol show hostnames)
fi
list=$(paste -sd, <<<"$hosts")
n=$(($(wc -l <<<"$hosts") * ${RANKS_PER_HOST:-1}))
rank=/srv/bin/rank.${mpi/intel/mpich}
case $mode in
    envi) program=(/usr/bin/env -i "$rank" nompi) ;;
    setsid) program=(/usr/bin/setsid -f -w "$rank" plain) ;;
    pidns) program=(/usr/bin/setsid -f -w /usr/bin/unshare --user --map-root-user --pid --fork "$rank" nompi) ;;
    *) program=("$rank" "$mode") ;;
esac

# The nodes share a few cores and one kernel.
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_rmaps_base_mapping_policy=node OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_osc=^ucx
export PRTE_MCA_rmaps_default_mapping_policy=node:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none
export UCX_TLS=tcp,self,sm

plm=rsh
[[ ! -e /usr/bin/prted ]] || plm=ssh # as Open MPI 5 names it
# Slurm sets these to an option of srun, and the MPIs would give it to ssh.
[[ $how != ssh ]] || unset HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS

case $mpi/$how in
    openmpi/ssh) /usr/bin/mpirun.openmpi --mca plm $plm --mca plm_${plm}_disable_qrsh 1 -n $n "${program[@]}" ;;
    openmpi/native) /usr/bin/mpirun.openmpi -n $n "${program[@]}" ;;
    openmpi/srun) srun --mpi=pmix "${program[@]}" ;;
    openmpi/selfssh)
        ssh -n "$HOSTNAME" mpirun.openmpi --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1 --mca osc ^ucx \
            --mca btl self,vader,tcp --oversubscribe --map-by node -n $n --host "$list" "${program[@]}" ;;
    mpich/ssh) /usr/bin/mpirun.mpich -launcher ssh -n $n "${program[@]}" ;;
    mpich/native) /usr/bin/mpirun.mpich -n $n "${program[@]}" ;;
    mpich/srun) srun --mpi=pmi2 "${program[@]}" ;;
    mpich/selfssh) ssh -n "$HOSTNAME" mpirun.mpich -n $n -hosts "$list" "${program[@]}" ;;
    intel/ssh)
        export LD_LIBRARY_PATH=$I_MPI_ROOT/lib FI_PROVIDER=tcp I_MPI_PIN=0 I_MPI_WAIT_MODE=1
        "$I_MPI_ROOT/bin/mpiexec" -bootstrap ssh -hosts "$list" -ppn "${RANKS_PER_HOST:-1}" -n $n "${program[@]}" ;;
    lam/ssh)
        schema=$(mktemp -p "$HOME")
        echo "$hosts" >"$schema"
        LAMRSH=ssh lamboot -ssi boot rsh "$schema"
        /usr/bin/mpirun.lam -ssi rpi "${LAM_TRANSPORT:-tcp}" -np $n "${program[@]}" ;;
    *) echo "job.sh: no recipe for $mpi/$how" >&2; exit 2 ;;
esac
echo "launcher exit $?"
