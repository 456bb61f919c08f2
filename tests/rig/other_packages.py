"""Stand-ins for the packages around ROCm: an operator's own, Ubuntu's, and EL's."""

import os
from pathlib import Path

import prometheus_client

from .amd_packages import program
from .package_formats import Spec

SITE, FEDORA = "Example Site <root@example.org>", "Fedora Project"
KERNEL = os.uname().release  # that of the containers too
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
    return [Spec(f"linux-modules-extra-{KERNEL}", "1-1", "Ubuntu", after_install=depmod)]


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
    names = ("libatomic", "libquadmath", "numactl-libs", "python3", "dkms", "autoconf")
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
        Spec("python3-prometheus_client", "0-1.el9", FEDORA, files=sources),
        *(Spec(name, "0-1.el9", FEDORA) for name in names),
        Spec("python3-pyyaml", "0-1.el9", FEDORA, files={f"{_PYTHON}/yaml/__init__.py": ""}),
        Spec("python3-dnf-plugin-versionlock", "0-1.el9", FEDORA, files=versionlock),
    ]
