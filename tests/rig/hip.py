"""The scripts that give an image Debian's rocminfo and hiprtc, over a stand-in for the GPU."""

from .shell import PROJECT

FOLDER = "/srv/hip"
_SOURCES = (
    *sorted((PROJECT / "roles/gpu_acceptance/files").glob("*.hip")),
    PROJECT / "tests/rig/gpu_stand_in.cpp",
)
_WRITE = "".join(f"cat > {path.name} << 'END'\n{path.read_text()}END\n" for path in _SOURCES)


def stand_in(output, libraries):
    """The script that builds it, over the HIP in the folder `libraries` or else Debian's."""
    return f"""
mkdir -p {FOLDER}; cd {FOLDER}
{_WRITE}
clang++-15 gpu_stand_in.cpp -std=c++17 -O2 -shared -fPIC -D__HIP_PLATFORM_AMD__ -o {output} \\
    -DSYSROOT='"/srv/machine"' -L {libraries} \\
    -Wl,--no-as-needed,--disable-new-dtags,-rpath,{libraries} -lamdhip64
"""


BUILD = f"""{stand_in("stand-in.so", FOLDER)}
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
