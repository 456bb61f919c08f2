"""A host that is pointed at the stand-in mirror, and what the ROCm tests ask about it."""

import re
from functools import partial

from . import mirror
from .hosts import SYSROOT
from .playbook import play

_QUERIES = {
    "apt": "dpkg-query -W -f '${db:Status-Abbrev}${Package} ${Version}\\n' | sed -n 's/^ii //p'",
    "dnf": "rpm -qa --qf '%{NAME} %{EVR}\\n'",
}
_RETRIES_OF_DEBIAN = 3
_CONFIGURATION = (
    "/etc/apt /etc/dnf /etc/yum.repos.d /etc/pki/rpm-gpg /etc/ld.so.conf.d /etc/profile.d"
)


class RocmHost:
    def __init__(self, host, stand_in, manager):
        self.host, self.sh, self.manager = host, host.sh, manager
        self.variables = {**host.variables(), **stand_in.variables}
        # Only the stand-in never fails by chance.
        self.variables["rocm_retries"] = _RETRIES_OF_DEBIAN * (manager == "apt")
        self.serve = partial(stand_in.serve, host)
        self.serve()
        mirror.add_site_repository(host)

    def run(self, version, *args, fails=False, playbook="site.yml", **variables):
        variables = {**self.variables, "rocm_version": version, **variables}
        args = ("--skip-tags=rocm_exporter", *args)
        return play({"gpu1": variables}, *args, playbook=playbook, fails=fails)

    def release(self, version, *, fails=False, module="rocm_release", **options):
        """The module's own result."""
        usual = {k[5:]: value for k, value in self.variables.items() if k.startswith("rocm_")}
        options = {**usual, "version": version, "sysroot": SYSROOT, **options}
        result = self.host.module(module, **options)
        assert result.get("failed", False) == fails, result
        return result

    def info(self, version=None, **options):
        return self.release(version, module="rocm_info", **options)

    def wipe(self):
        """Take ROCm off, and all that any way of installing it has left."""
        self.sh("""
            find /etc/apt /etc/yum.repos.d /lib/systemd/system -type f 2> /dev/null \\
                | grep -v gpufleet-r | grep -e rocm -e amdgpu -e radeon -e wikimedia | xargs rm -f
        """)
        self.release(None, state="absent")

    def requests(self):
        """The paths that the mirror was asked for since the last call."""
        log = self.sh("journalctl --sync; journalctl -u mirror -o cat --cursor-file=/run/cursor")
        return re.findall(r"GET (\S+)", log)

    def packages(self):
        return dict(line.split() for line in self.sh(_QUERIES[self.manager]).splitlines())

    def amd_packages(self):
        """Judged apart from the code under test: by the stand-ins' names and release codes."""
        return {
            name: version
            for name, version in self.packages().items()
            if re.match(r"amdrocm(?!7-)", name)
            or (re.search(r"\.0?[67]0\d0\d(00)?-", version) and not name.startswith("site-"))
        }

    def snapshot(self):
        files = f"find {_CONFIGURATION} -type f 2> /dev/null | sort | xargs sha256sum"
        return self.packages(), self.sh(
            f"{files}; find /opt 2> /dev/null -printf '%p %l\\n' | sort"
        )

    def manage(self, apt, dnf):
        """Run the host's package manager, as an administrator would."""
        if self.manager == "apt":
            return self.sh(f"export DEBIAN_FRONTEND=noninteractive; apt-get -qy {apt} 2>&1")
        return self.sh(f"dnf -y {dnf} 2>&1")

    def use_debian(self, wanted):
        """Debian's index makes every apt command slow, so tests switch it off where they can."""
        edit = "s/^#deb/deb/" if wanted else "s/^deb/#deb/"
        self.sh(f"sed -i '{edit}' /etc/apt/sources.list")
        self.variables["rocm_retries"] = _RETRIES_OF_DEBIAN * wanted
        self.refresh()

    def refresh(self):
        return self.manage("update --error-on=any", "makecache --refresh")

    def assert_at(self, release):
        """Every package, /opt/rocm, PATH and the linker are at the release; no other is left."""
        major, minor, patch = map(int, release.split("."))
        core_sdk = (major, minor) > (7, 2)
        mark = f"{release}-" if core_sdk else f".{major}{minor:02}{patch:02}-"
        strays = {
            name: version
            for name, version in self.amd_packages().items()
            if mark not in version and not (release == "7.2.2" and "70201" in version)
        }
        assert strays == {}
        assert self.sh("sh -lc rocminfo").strip() == f"ROCm {release}"
        assert "/opt/rocm/lib/" in self.sh("ldconfig -p")
        folders = self.sh("find /opt -maxdepth 2 -type d -name '*-[0-9]*'").split()
        assert folders == [
            f"/opt/rocm/core-{major}.{minor}" if core_sdk else f"/opt/rocm-{release}"
        ]
