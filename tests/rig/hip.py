"""The scripts that give an image Debian's rocminfo and hiprtc, over a stand-in for the GPU."""

from .shell import PROJECT

FOLDER = "/srv/hip"

BUILD = f"""
mkdir {FOLDER}; cd {FOLDER}
cat > kernel.hip << 'END'
{(PROJECT / "roles/gpu_acceptance/files/kernel.hip").read_text()}END
clang++-15 -x c++ - -shared -fPIC -D__HIP_PLATFORM_AMD__ -DSYSROOT='"/srv/machine"' -I . \\
    -o stand-in.so -Wl,--no-as-needed,--disable-new-dtags,-rpath,{FOLDER} -lamdhip64 << 'END'
{(PROJECT / "tests/rig/gpu_stand_in.cpp").read_text()}END
cp /usr/bin/rocminfo .
printf '#!/bin/sh\\necho amdgpu 9875456 0\\n' > lsmod; chmod +x lsmod
"""
# For hosts that get AMD's ROCm, which would take the place of Debian's packages.
SET_APART = f"""
cd /usr/lib/x86_64-linux-gnu
cp libamdhip64.so.5 libamd_comgr.so.2 libhiprtc*.so* libhsa*.so.1 libdrm*.so.? {FOLDER}
apt-mark manual libllvm15 libelf1
apt-get purge -y --autoremove hipcc; rm -f /var/lib/apt/lists/*_*
"""
# The first line of the stand-in mirror's rocminfo stays, as tests read the release from it.
INTO_ROCM = f"""
mkdir -p /opt/rocm/bin /opt/rocm/lib; cd /opt/rocm
test -e bin/rocminfo || echo '#!/bin/sh' > bin/rocminfo
echo 'PATH={FOLDER}:$PATH LD_LIBRARY_PATH={FOLDER} LD_PRELOAD=stand-in.so rocminfo' >> bin/rocminfo
chmod +x bin/rocminfo; ln -s {FOLDER}/stand-in.so lib/libamdhip64.so.6
"""
