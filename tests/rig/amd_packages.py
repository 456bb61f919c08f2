"""Stand-ins for AMD's packages, as awkward as the real ones and with next to no content.

Each trait names its evidence. `#N` is an issue of github.com/ROCm/legacy-rocm-build. Build numbers
and components' own versions follow the cited patterns, but are not all the real ones.
`manager` is apt or dnf throughout.
"""

from dataclasses import replace
from typing import NamedTuple

from .package_formats import Spec

AMD = "ROCm Dev Support <rocm-dev.support@amd.com>"  # #6495


class Classic(NamedTuple):
    build: int
    folder: str
    driver_folder: str
    driver: str  # the deb's version
    graphics: str | None
    # Only those of the release's day: AMD's compatibility matrix, and #5954 for the 404.
    el_minors: tuple[str, ...]
    suites: tuple[str, ...]


OLD_SUITES, NEW_SUITES = ("focal", "jammy"), ("jammy", "noble")
CLASSIC = {
    "6.1.0": Classic(82, "6.1", "6.1", "6.7.0.60100-1756574", None, ("9.3", "9.4"), OLD_SUITES),
    "6.2.4": Classic(
        139, "6.2.4", "6.2.4", "6.8.5.60204-2070768", None, ("9.3", "9.4"), ("focal", *NEW_SUITES)
    ),
    "6.4.3": Classic(
        128, "6.4.3", "6.4.3", "6.12.12.60403-2194681", None, ("9.4", "9.6"), NEW_SUITES
    ),
    # AMD skipped graphics 7.2.2: #6156.
    "7.2.2": Classic(
        86, "7.2.2", "30.30.2", "6.16.13.30300200-2317211", "7.2.1", ("9.6", "9.7"), NEW_SUITES
    ),
}
CORE_SDK = {"7.14.0": 3, "10.0.0": 4, "10.0.1": 1, "10.1.0": 3}
CORE_TARGETS = ("gfx90a", "gfx942")
# This driver's source does not compile, as when the kernel is too new for it: #3701, #6193.
BROKEN_DRIVER = "30.30.2"
# The others stop compiling at a later Linux, as 6.4.1 did at 6.14: ROCm/amdgpu issue 192.
TOO_NEW = {"6.1.0": "6, 14", "6.2.4": "6, 14", "6.4.3": "7, 0"}
BLACKLIST = "/etc/modprobe.d/blacklist-amdgpu.conf"
_LIBDRM = "/opt/amdgpu/lib/libdrm_amdgpu.so"


def code(release):
    major, minor, patch = map(int, release.split("."))
    return f"{major}{minor:02}{patch:02}"


def program(output):
    return f"#!/bin/sh\necho '{output}'\n"


def alternatives(links, score):
    """The score rises with the release, so the newest wins: rocm-core.postinst in ROCm/rocm-core.

    Its prerm drops the link at an upgrade too.
    """
    add = [f"update-alternatives --install {p} {name} {to} {score}" for name, p, to in links]
    drop = [f"update-alternatives --remove {name} {to}" for name, _path, to in links]
    return {"after_install": "\n".join(add), "before_removal": "\n".join(drop)}


def classic(release, manager, library):
    """Every package under its plain name, and under its multi-version name."""
    plain = _classic(release, manager, library)
    names = {spec.name for spec in plain}

    def twin(spec):
        """It owns the same files as the plain one, and declares no conflict: #3415, #1502."""
        needs = [
            twin(need) if isinstance(need, Spec) else need + release * (need in names)
            for need in spec.needs
        ]
        files = {path: text for path, text in spec.files.items() if path.startswith("/opt")}
        return replace(spec, name=spec.name + release, needs=needs, files=files)

    return plain + [twin(spec) for spec in plain]


def _classic(release, manager, library):
    deb, prefix, build = manager == "apt", f"/opt/rocm-{release}", CLASSIC[release].build
    tail = f"{code(release)}-{build}{'~22.04' if deb else '.el9'}"  # #3415, #4041
    core = Spec(
        "rocm-core",
        f"{release}.{tail}",
        AMD,
        files={f"{prefix}/.info/version": f"{release}-{build}\n"},
        **alternatives([("rocm", "/opt/rocm", prefix)], code(release)),
    )

    def part(name, version, needs=(), **options):
        options.setdefault("files", {f"{prefix}/share/doc/{name}/README": name})
        return Spec(name, f"{version}.{tail}", AMD, ["rocm-core", *needs], **options)

    def tool(name, version, command, text, needs=(), **options):
        return part(name, version, needs, files={f"{prefix}/bin/{command}": text}, **options)

    # Renamed between releases while keeping a file, with nothing declared, as libllvm-amdgpu was.
    helper_name = "rocprofiler-register" if release <= "6.2.4" else "rocprofiler-registry"
    helper = part(helper_name, "0.4.0", files={"/usr/share/rocprofiler/plugins": helper_name})
    # Needs from the driver's repository (#4041), and from the distribution.
    outside = ["libdrm-amdgpu-amdgpu1", "libnuma1"] if deb else ["libdrm-amdgpu", "numactl-libs"]
    files = {f"{prefix}/lib/libhsa-runtime64.so.1": library}
    runtime = part("hsa-rocr", "1.14.0", [*outside, helper.name], files=files)
    # Numbered below the distributions' own rocminfo: #3656.
    rocminfo = tool("rocminfo", "1.0.0", "rocminfo", program(f"ROCm {release}"), ["hsa-rocr"])
    # Debian 11 and 13 have none of these: #1844, #6117.
    headers = [f"lib{n}-5-dev|lib{n}-7-dev|lib{n}-11-dev" for n in ("stdc++", "gcc")]
    llvm = part("rocm-llvm", "18.0.0.24392", headers if deb else [])
    compiler = ["rocm-llvm"] if release < "6.2" else []
    hip = part("hip-runtime-amd", f"{release[:3]}.41134", ["hsa-rocr", "rocminfo", *compiler])
    # Metas need exact versions of their parts: #1899.
    hip_runtime = part("rocm-hip-runtime", release, [core, hip, rocminfo])
    parts = [
        hip_runtime,
        part("hip-dev", f"{release[:3]}.41134", ["rocm-llvm"]),
        tool("rocm-smi-lib", "7.3.0", "rocm-smi", program(f"ROCm {release}"), ["python3"]),
        tool("amd-smi-lib", "24.6.3", "amd-smi", **_amd_smi(release, deb)),
        part("rocblas", "4.2.4", ["hip-runtime-amd"]),
        part("openmp-extras-runtime", "18.62.0", size="unknown"),  # #4474
    ]
    return [
        *(core, helper, runtime, rocminfo, llvm, hip, *parts),
        part("rocm", release, parts),
        _opencl(release, part),
        part("rocdecode", "0.6.0", ["mesa-amdgpu-va-drivers"]),  # which no repository has: #5963
    ]


def _opencl(release, part):
    """The one that was installed last puts its own folder on the linker's path (ROCm/clr, and
    users' copies of 10-rocm-opencl.conf). Tools get alternatives in /usr/bin: #1484.
    """
    prefix, conf = f"/opt/rocm-{release}", "/etc/ld.so.conf.d/10-rocm-opencl.conf"
    scripts = alternatives([("clinfo", "/usr/bin/clinfo", f"{prefix}/bin/clinfo")], code(release))
    scripts["after_install"] += f"\necho {prefix}/lib > {conf}\nldconfig"
    scripts["before_removal"] += f"\nrm -f {conf}"
    files = {f"{prefix}/bin/clinfo": program(f"ROCm {release}")}
    return part("rocm-opencl", "2.0.0", ["hsa-rocr"], files=files, **scripts)


def _amd_smi(release, deb):
    """It only recommends what it cannot start without.

    libdrm: ROCm/rocm-systems pull 3349. PyYAML, in 6.2: ROCm/amdsmi pull 142.
    """
    yaml = release.startswith("6.2")
    recommends = ["libdrm-amdgpu-dev" if deb else "libdrm-amdgpu-devel", "bash-completion"]
    recommends += ["python3-yaml" if deb else "python3-pyyaml"] * yaml
    text = f"""#!/usr/bin/env python3
import os{", yaml" * yaml}
if not os.path.exists("{_LIBDRM}"):
    raise OSError("libdrm_amdgpu.so: cannot open shared object file: No such file or directory")
print("ROCm {release}")
"""
    return {"text": text, "needs": ["python3"], "recommends": recommends}


def graphics(release, manager):
    """By 7.2 their code has eight digits, as in 1:2.4.125.07020400. RPM names: #5160."""
    deb = manager == "apt"
    build = "2070768.22.04" if deb else "2070768.el9"
    digits = f"0{code(release)}00" if release >= "7.2" else code(release)
    version = f"1:2.4.120.{digits}-{build}"
    core = Spec("amdgpu-core", f"1:{release[:3]}.{code(release)}-{build}", AMD)
    drm = Spec("libdrm-amdgpu-amdgpu1" if deb else "libdrm-amdgpu", version, AMD, ["amdgpu-core"])
    headers = f"libdrm-amdgpu-{'dev' if deb else 'devel'}"
    return [core, drm, Spec(headers, version, AMD, [drm], {_LIBDRM: release})]


def driver(release, manager):
    """From 6.4 the RPM has no release code (#5160); at 6.3.1 it had (ROCm/gpu-operator 279)."""
    row, deb = CLASSIC[release], manager == "apt"
    upstream, build = row.driver.split("-")
    short, build = upstream.rsplit(".", 1)[0], f"{build}.{'22.04' if deb else 'el9'}"
    version = f"1:{upstream if deb or release < '6.4' else short}-{build}"
    module = f"{short}-{build}"  # ROCm/amdgpu issue 192, #2155
    too_new = "0, 0" if row.driver_folder == BROKEN_DRIVER else TOO_NEW[release]
    source = f"""#include <linux/module.h>
#include <linux/version.h>
#if LINUX_VERSION_CODE >= KERNEL_VERSION({too_new}, 0)
#error this kernel is too new
#endif
MODULE_LICENSE("GPL");
MODULE_VERSION("{short}");
"""
    files = {
        "amdgpu.c": source,
        "Makefile": "obj-m := amdgpu.o\n",
        "dkms.conf": f"PACKAGE_NAME=amdgpu\nPACKAGE_VERSION={module}\nAUTOINSTALL=yes\n"
        "BUILT_MODULE_NAME[0]=amdgpu\nDEST_MODULE_LOCATION[0]=/updates/dkms\n",
    }
    blobs = {"/lib/firmware/updates/amdgpu/aldebaran_mec.bin": release}
    firmware = Spec("amdgpu-dkms-firmware", version, AMD, files=blobs, arch="all")
    dkms = Spec(
        "amdgpu-dkms",
        version,
        AMD,
        ["dkms", firmware, *(["autoconf"] if not deb and release > "6.3" else [])],
        {
            **{f"/usr/src/amdgpu-{module}/{name}": text for name, text in files.items()},
            "/etc/udev/rules.d/70-amdgpu.rules": f"# {release}\n",  # rocm-install-on-linux 417
        },
        # DKMS's own script builds for the running kernel and for the newest: #1311. Either
        # failure fails the deb with status 10 (#3701), and leaves a blacklist (#3636).
        after_install=f"/usr/lib/dkms/common.postinst amdgpu {module} || "
        f"{{ echo 'blacklist amdgpu' > {BLACKLIST}; exit 10; }}",
        before_removal=f"dkms remove amdgpu/{module} --all || true",
        arch="all",
    )
    return [firmware, dkms]


def core_sdk(release, library):
    """Names and links: build_tools/packaging/linux in ROCm/TheRock. Versions: #6495."""
    series = release.rsplit(".", 1)[0]
    prefix, version = f"/opt/rocm/core-{series}", f"{release}-{CORE_SDK[release]}"
    files = {
        f"{prefix}/.info/version": f"{release}\n",
        f"{prefix}/bin/rocminfo": program(f"ROCm {release}"),
        f"{prefix}/lib/libhsa-runtime64.so.1": library,
        f"{prefix}/include/rocm_version.h": f"// {release}\n",
    }
    base = Spec(f"amdrocm-base{series}", version, AMD, files=files)
    specs = [base, Spec(f"amdrocm-amdsmi{series}", version, AMD, [base])]
    links = [("core", "/opt/rocm/core", prefix)]
    links += [(f"rocm-{n}", f"/opt/rocm/{n}", f"{prefix}/{n}") for n in ("bin", "lib", "include")]
    for suffix in ("", *(f"-{target}" for target in CORE_TARGETS)):
        scripts = alternatives(links, code(release))
        core = Spec(f"amdrocm-core{series}{suffix}", version, AMD, [base], **scripts)
        metas = (f"{name}{series}{suffix}" for name in ("amdrocm", "amdrocm-core-sdk"))
        specs += [core, *(Spec(name, version, AMD, [core]) for name in metas)]
    return specs


def add_ons():
    """Their names give a major release and their versions are their own: TheRock's RFC0012."""
    return [Spec("amdrocm7-rvs", "1.5.122-579", AMD, files={"/usr/bin/rvs": program("RVS")})]
