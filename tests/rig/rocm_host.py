"""A host that is pointed at the stand-in mirror, and what the ROCm tests ask about it."""

import re
from functools import partial

from . import mirror
from .playbook import play

_QUERIES = {
    "apt": "dpkg-query -W -f '${db:Status-Abbrev}${Package} ${Version}\\n' | sed -n 's/^ii //p'",
    "dnf": "rpm -qa --qf '%{NAME} %{EVR}\\n'",
}
_CONFIGURATION = "/etc/apt /etc/yum.repos.d /etc/pki/rpm-gpg /etc/ld.so.conf.d /etc/profile.d"


class RocmHost:
    def __init__(self, host, stand_in, manager):
        self.host, self.sh, self.manager = host, host.sh, manager
        self.variables = {**host.variables(), **stand_in.variables}
        self.serve = partial(stand_in.serve, host)
        self.serve()
        mirror.add_site_repository(host)

    def run(self, version, *args, fails=False, **variables):
        variables = {**self.variables, "rocm_version": version, **variables}
        return play({"gpu1": variables}, "--skip-tags=rocm_exporter", *args, fails=fails)

    def packages(self):
        return dict(line.split() for line in self.sh(_QUERIES[self.manager]).splitlines())

    def amd_packages(self):
        """Judged apart from the code under test: by the stand-ins' names and release codes."""
        return {
            name: version
            for name, version in self.packages().items()
            if name.startswith("amdrocm") or re.search(r"\.[67]0\d0\d-", version)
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
            if mark not in version and not ("amdgpu" in name and ".70201-" in version)
        }
        assert strays == {}
        assert self.sh("sh -lc rocminfo").strip() == f"ROCm {release}"
        assert "/opt/rocm/lib/" in self.sh("ldconfig -p")
        folders = self.sh("find /opt -maxdepth 2 -type d -name '*-[0-9]*'").split()
        assert folders == [
            f"/opt/rocm/core-{major}.{minor}" if core_sdk else f"/opt/rocm-{release}"
        ]
