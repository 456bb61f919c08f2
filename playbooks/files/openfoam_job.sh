#!/usr/bin/env bash
# Solve a simpleFoam case in the current folder, on all of the job's tasks.
# Usage: sbatch --ntasks=N job.sh ITERATIONS [CASE [SPACK_ENVIRONMENT]]
iterations=$1 case=${2:-} environment=${3:-}

if [ -n "$environment" ]; then
    # shellcheck source=/dev/null
    . /etc/profile.d/spack.sh && spack env activate "$environment" || exit
    tutorials=${FOAM_TUTORIALS:-$WM_PROJECT_DIR/tutorials}
else
    export WM_PROJECT_DIR=/usr/share/openfoam
    tutorials=/usr/share/doc/openfoam-examples/examples
fi

set -e
cp --recursive --dereference --no-preserve=mode \
    "${case:-$tutorials/incompressible/simpleFoam/pitzDaily}/." .
rm -f log.*
find system -name '*.gz' -exec gunzip {} +
[ -d 0 ] || cp --recursive 0.orig 0

for entry in "startFrom startTime" "startTime 0" "deltaT 1" "stopAt endTime" \
    "endTime $iterations" "writeInterval $iterations"; do
    foamDictionary -entry "${entry% *}" -set "${entry#* }" system/controlDict > /dev/null
done
cat > system/decomposeParDict << END
FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
numberOfSubdomains $SLURM_NTASKS;
method simple;
simpleCoeffs { n ($SLURM_NTASKS 1 1); delta 0.001; }
END

[ -d constant/polyMesh ] || blockMesh > log.blockMesh 2>&1
decomposePar -force > log.decomposePar 2>&1
# Inside a job, mpirun starts its ranks through Slurm, so it needs no SSH keys.
# Its own binding would refuse two tasks on the threads of one core.
mpirun -np "$SLURM_NTASKS" --bind-to none simpleFoam -parallel > log.simpleFoam 2>&1
