"""Stand-ins for the packages around ROCm: an operator's own, Ubuntu's, and EL's."""

import os
from pathlib import Path

import prometheus_client

from .amd_packages import program
from .package_formats import Spec

SITE, FEDORA = "Example Site <root@example.org>", "Fedora Project"
KERNEL = os.uname().release  # that of the containers too
NEWER_KERNEL = "99.0.0-1-aws"
EL_KERNELS = ("5.14.0-427.el9", "5.14.0-570.el9", "5.14.0-611.el9")
_HOOK = "/etc/kernel/header_postinst.d/dkms"
_PYTHON = "/usr/lib/python3/dist-packages"


def site_packages():
    return [
        Spec("amd-k8s-device-plugin", "1.25.2.3-1", SITE),
        Spec("site-app", "1.0-1", SITE, ["rocminfo"]),
        Spec("site-profiler", "1.0-1", SITE, ["rocprofiler-register"]),
        # Built with AMD's CMake helpers, which put the release's code into any version.
        Spec("site-solver", "2.0.60204-1", SITE, ["rocm-core"]),
    ]


def ubuntu_packages():
    line = "kernel/drivers/gpu/drm/amd/amdgpu/amdgpu.ko.zst:"
    depmod = f"echo '{line}' >> /lib/modules/{KERNEL}/modules.dep"
    return [
        Spec(f"linux-modules-extra-{KERNEL}", "1-1", "Ubuntu", after_install=depmod),
        Spec(f"linux-modules-{KERNEL}", "1-1", "Ubuntu"),
        Spec(f"linux-image-{KERNEL}", "1-1", "Ubuntu", [f"linux-modules-{KERNEL}"]),
        Spec("linux-image-aws", "1-1", "Ubuntu", [f"linux-image-{KERNEL}"]),
        # The archive has moved on, and a metapackage needs the packages of its own kernel.
        Spec("linux-modules-extra-aws", "1-1", "Ubuntu", [f"linux-modules-extra-{KERNEL}"]),
        Spec("linux-modules-extra-aws", "2-1", "Ubuntu", [f"linux-image-{NEWER_KERNEL}"]),
        Spec(f"linux-image-{NEWER_KERNEL}", "2-1", "Ubuntu"),
        # As real headers do, it has DKMS build, and fails with it: AMD's issue 3701.
        Spec("linux-headers-aws", "1-1", "Ubuntu", after_install=f"{_HOOK} {NEWER_KERNEL}"),
    ]


def el_kernel_packages():
    """dkms needs a kernel-devel-matched, and that the kernel-core of its own version.

    Sources: Fedora's dkms.spec, and merge request 1195 of cki-project/kernel-ark.
    """
    specs = [Spec("kernel-core", EL_KERNELS[0], FEDORA)]  # The rest has gone to the vault.
    for version in EL_KERNELS[1:]:
        parts = [Spec(name, version, FEDORA) for name in ("kernel-core", "kernel-devel")]
        specs += [*parts, Spec("kernel-devel-matched", version, FEDORA, parts)]
    return [*specs, Spec("dkms", "0-1.el9", FEDORA, ["(kernel-devel-matched if kernel-core)"])]


def epel_rocm(release):
    version, files = f"{release}-1.el9", {"/usr/bin/rocminfo": program(f"ROCm {release}")}
    return [
        Spec("rocm-runtime", version, FEDORA),
        Spec("rocminfo", version, FEDORA, ["rocm-runtime"], files),
        Spec("rocm-smi", version, FEDORA, files={"/usr/bin/rocm-smi": program(f"ROCm {release}")}),
    ]


def el_packages():
    """Where a test needs the real program, the image has Debian's, and this is only its name.

    Version 0 lets the real package win on a real EL.
    """
    names = ("libatomic", "libquadmath", "numactl-libs", "python3", "autoconf")
    versionlock = {
        f"{_PYTHON}/dnf-plugins/versionlock.py": "exec(open('/usr/share/versionlock.py').read())\n",
        "/etc/dnf/plugins/versionlock.conf": "[main]\nenabled = 1\n"
        "locklist = /etc/dnf/plugins/versionlock.list\n",
        "/etc/dnf/plugins/versionlock.list": "",
    }
    client = Path(prometheus_client.__file__).parent
    sources = {f"{_PYTHON}/{p.relative_to(client.parent)}": p for p in client.rglob("*.py")}
    sources = {path: source.read_bytes() for path, source in sources.items()}
    return [
        *epel_rocm("6.1.2"),
        *el_kernel_packages(),
        Spec("python3-prometheus_client", "0-1.el9", FEDORA, files=sources),
        *(Spec(name, "0-1.el9", FEDORA) for name in names),
        Spec("python3-pyyaml", "0-1.el9", FEDORA, files={f"{_PYTHON}/yaml/__init__.py": ""}),
        Spec("python3-dnf-plugin-versionlock", "0-1.el9", FEDORA, files=versionlock),
    ]
