"""Stand-ins for AMD's packages: its names, version strings, exact dependencies and scripts."""

from dataclasses import dataclass, field

# Release: its build number, driver folder and amdgpu-dkms version, and graphics folder.
CLASSIC = {
    "6.2.4": (139, "6.2.4", "6.8.5.60204-2070768", None),
    "6.4.3": (128, "6.4.3", "6.12.12.60403-2194681", None),
    "7.2.2": (86, "30.30.2", "6.16.13.30300200-2317211", "7.2.1"),
}
CORE_SDK = {"7.14.0": 1, "10.0.0": 4, "10.0.1": 1, "10.1.0": 3}
CORE_TARGETS = ("gfx90a", "gfx942")
# This driver's source does not compile, as when the kernel is too new for it.
BROKEN_DRIVER = "30.30.2"
AMD = "ROCm Dev Support <rocm-dev.support@amd.com>"


@dataclass
class Spec:
    name: str
    version: str  # upstream-revision
    needs: list = field(default_factory=list)  # names, or Specs for an exact version
    files: dict = field(default_factory=dict)
    after_install: str = ""
    before_removal: str = ""
    maker: str = AMD


def code(release):
    major, minor, patch = map(int, release.split("."))
    return f"{major}{minor:02}{patch:02}"


def program(output):
    return f"#!/bin/sh\necho '{output}'\n"


def alternatives(links, score):
    """AMD's score rises with the release, so the newest wins unless one is selected."""
    add = [f"update-alternatives --install {p} {name} {to} {score}" for name, p, to in links]
    drop = [f"update-alternatives --remove {name} {to}" for name, _path, to in links]
    return {"after_install": "\n".join(add), "before_removal": "\n".join(drop)}


def classic(release, library):
    prefix, tail = f"/opt/rocm-{release}", f"{code(release)}-{CLASSIC[release][0]}"
    core = Spec(
        "rocm-core",
        f"{release}.{tail}",
        files={f"{prefix}/.info/version": f"{release}-{CLASSIC[release][0]}\n"},
        **alternatives([("rocm", "/opt/rocm", prefix)], code(release)),
    )

    def part(name, version, needs=(), **options):
        options.setdefault("files", {f"{prefix}/share/doc/{name}/README": name})
        return Spec(name, f"{version}.{tail}", ["rocm-core", *needs], **options)

    def tool(name, version, command):
        return part(name, version, files={f"{prefix}/bin/{command}": program(f"ROCm {release}")})

    # Renamed between releases while keeping a file, with nothing declared: a real fault.
    helper_name = "rocprofiler-register" if release == "6.2.4" else "rocprofiler-registry"
    helper = part(helper_name, "0.4.0", files={"/usr/share/rocprofiler/plugins": helper_name})
    runtime = part(
        "hsa-rocr",
        "1.14.0",
        ["libdrm-amdgpu-amdgpu1", helper.name],
        files={f"{prefix}/lib/libhsa-runtime64.so.1": library},
    )
    rocminfo = tool("rocminfo", "1.0.0", "rocminfo")
    hip = part("hip-runtime-amd", f"{release[:3]}.41134", ["hsa-rocr", "rocminfo"])
    return [
        *(core, helper, runtime, rocminfo, hip),
        part("rocm-hip-runtime", release, [core, hip, rocminfo]),
        tool("rocm-smi-lib", "7.3.0", "rocm-smi"),
        tool("amd-smi-lib", "24.6.3", "amd-smi"),
        part("rocblas", "4.2.4", ["hip-runtime-amd"]),
        part("rocdecode", "0.6.0", ["mesa-amdgpu-va-drivers"]),  # which no repository has
    ]


def graphics(release):
    tail = f"{code(release)}-2070768"
    core = Spec("amdgpu-core", f"{release[:3]}.{tail}")
    return [core, Spec("libdrm-amdgpu-amdgpu1", f"2.4.120.{tail}", ["amdgpu-core"])]


def driver(folder, version):
    upstream, build = version.split("-")
    module = f"{upstream.rsplit('.', 1)[0]}-{build}"
    source = f"""#include <linux/module.h>
{"#error this kernel is too new" if folder == BROKEN_DRIVER else ""}
MODULE_LICENSE("GPL");
MODULE_VERSION("{module.split("-")[0]}");
"""
    files = {
        "amdgpu.c": source,
        "Makefile": "obj-m := amdgpu.o\n",
        "dkms.conf": f"PACKAGE_NAME=amdgpu\nPACKAGE_VERSION={module}\nAUTOINSTALL=yes\n"
        "BUILT_MODULE_NAME[0]=amdgpu\nDEST_MODULE_LOCATION[0]=/updates/dkms\n",
    }
    firmware = Spec("amdgpu-dkms-firmware", version)
    dkms = Spec(
        "amdgpu-dkms",
        version,
        ["dkms", firmware],
        {f"/usr/src/amdgpu-{module}/{name}": text for name, text in files.items()},
        after_install=f"dkms install --force amdgpu/{module}",
        before_removal=f"dkms remove amdgpu/{module} --all || true",
    )
    return [firmware, dkms]


def core_sdk(release, library):
    series = release.rsplit(".", 1)[0]
    prefix, version = f"/opt/rocm/core-{series}", f"{release}-{CORE_SDK[release]}"
    files = {
        f"{prefix}/.info/version": f"{release}\n",
        f"{prefix}/bin/rocminfo": program(f"ROCm {release}"),
        f"{prefix}/lib/libhsa-runtime64.so.1": library,
    }
    base = Spec(f"amdrocm-base{series}", version, files=files)
    specs = [base, Spec(f"amdrocm-amdsmi{series}", version, [base])]
    links = [("core", "/opt/rocm/core", prefix)]
    links += [(f"rocm-{name}", f"/opt/rocm/{name}", f"{prefix}/{name}") for name in ("bin", "lib")]
    for suffix in ("", *(f"-{target}" for target in CORE_TARGETS)):
        core = Spec(f"amdrocm-core{series}{suffix}", version, [base])
        vars(core).update(alternatives(links, code(release)))
        specs += [core, Spec(f"amdrocm{series}{suffix}", version, [core])]
    return specs


def site_packages():
    """What an operator's own repository might hold."""
    site = "Example Site <root@example.org>"
    return [
        Spec("amd-k8s-device-plugin", "1.25.2.3-1", maker=site),
        Spec("site-app", "1.0-1", ["rocminfo"], maker=site),
        Spec("site-profiler", "1.0-1", ["rocprofiler-register"], maker=site),
    ]


def el_packages():
    """What EL and EPEL would supply."""
    fedora = "Fedora Project"
    runtime = Spec("rocm-runtime", "6.1.2-1", maker=fedora)
    files = {"/usr/bin/rocminfo": program("ROCm 6.1.2")}
    return [
        runtime,
        Spec("rocminfo", "6.1.2-1", ["rocm-runtime"], files, maker=fedora),
        *(Spec(name, "6.1.2-1", maker=fedora) for name in ("rocm-smi", "libatomic", "libquadmath")),
    ]
