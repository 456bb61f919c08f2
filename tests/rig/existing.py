"""Hosts on which someone has installed ROCm before, each way as its makers describe it."""

from .amd_packages import CLASSIC
from .mirror import MOUNT

FILES = f"file://{MOUNT}"
# AMD's manual steps (ROCm/rocm-install-on-linux) and amdgpu-install write the same pin.
PIN = "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n"


def write(host, files):
    for path, text in files.items():
        host.sh(f"mkdir -p $(dirname {path}); cat >> {path}", input=text)


def places(release, url, manager):
    row = CLASSIC[release]
    second = f"graphics/{row.graphics}" if row.graphics else f"amdgpu/{row.driver_folder}"
    if manager == "apt":
        return f"{url}/rocm/apt/{row.folder}", f"{url}/{second}/ubuntu"
    return f"{url}/rocm/el9/{row.folder}/main", f"{url}/{second}/el/{row.el_minors[-1]}/main/x86_64"


def install(host, packages):
    """With what they recommend, as the package managers do unless told otherwise."""
    host.sh(f"""
        if [ -d /etc/yum.repos.d ]; then exec dnf -qy install {packages}; fi
        apt-get -q update
        DEBIAN_FRONTEND=noninteractive apt-get -qy install {packages}
    """)


def by_amds_steps(host, release, packages="rocm-hip-runtime rocblas", url=FILES):
    if host.sh("test ! -d /etc/yum.repos.d || echo dnf"):
        rest = f"enabled=1\npriority=50\ngpgcheck=1\ngpgkey={url}/rocm/rocm.gpg.key\n"
        rocm, amdgpu = places(release, url, "dnf")
        files = {
            "/etc/yum.repos.d/rocm.repo": f"[ROCm-{release}]\nname=ROCm\nbaseurl={rocm}\n{rest}",
            "/etc/yum.repos.d/amdgpu.repo": f"[amd-{release}]\nname=amd\nbaseurl={amdgpu}\n{rest}",
        }
    else:
        host.sh(f"install -D -m 644 {MOUNT}/keys/good.gpg /etc/apt/keyrings/rocm.gpg")
        line = "deb [arch=amd64 signed-by=/etc/apt/keyrings/rocm.gpg] {} jammy main\n"
        rocm, amdgpu = map(line.format, places(release, url, "apt"))
        files = {
            "/etc/apt/sources.list.d/rocm.list": rocm,
            "/etc/apt/sources.list.d/amdgpu.list": amdgpu,
        }
        host.sh("cat > /etc/apt/preferences.d/rocm-pin-600", input=PIN)
    write(host, files)
    install(host, packages)


def by_amdgpu_install(host, release, packages, url=FILES):
    """The files that `dpkg -L amdgpu-install` lists. Its key is trusted for every repository."""
    host.sh(f"install -m 644 {MOUNT}/keys/good.gpg /etc/apt/trusted.gpg.d/rocm-keyring.gpg")
    rocm, amdgpu = places(release, url, "apt")
    files = {
        "/etc/apt/sources.list.d/rocm.list": f"deb [arch=amd64] {rocm} jammy main\n",
        "/etc/apt/sources.list.d/amdgpu.list": f"deb {amdgpu} jammy main\n",
        "/etc/apt/preferences.d/repo-radeon-pin-600": PIN,
    }
    write(host, files)
    install(host, packages)


def by_puppet(host, packages):
    """ROCm 6.1 as a component of Wikimedia's repository: apt::package_from_component."""
    host.sh(f"install -m 644 {MOUNT}/keys/good.gpg /etc/apt/trusted.gpg.d/wikimedia.gpg")
    line = f"deb {FILES}/wikimedia stable main thirdparty/amd-rocm61\n"
    pin = "Package: *\nPin: release c=thirdparty/amd-rocm61\nPin-Priority: 1002\n"
    files = {
        "/etc/apt/sources.list.d/repository_amd-rocm61.list": line,
        "/etc/apt/preferences.d/apt_pin_amd_rocm61.pref": pin,
        "/lib/systemd/system/prometheus_amd_rocm_stats.timer": "[Timer]\nOnCalendar=minutely\n",
    }
    write(host, files)
    install(host, packages)
