"""A signed stand-in for AMD's package server, in its layout, built once and served on each host."""

import fcntl
import hashlib
import shutil
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from . import amd_packages as amd
from . import other_packages as others
from .package_formats import apt_repository, dnf_repository
from .shell import CACHE, run

MOUNT = "/srv/mirror"
URL = "http://127.0.0.1:8000"
_HERE = Path(__file__).parent
_DAY = 24 * 3600
# Signed before the key was last extended, as 6.4.4 was in AMD's issues 5232 and 5619.
SIGNED_EARLIER = "6.1.0"


@dataclass
class Mirror:
    folder: Path

    @property
    def fingerprint(self):
        return (self.folder / "fingerprint").read_text()

    @property
    def podman_args(self):
        return ("--volume", f"{self.folder}:{MOUNT}:ro")

    @property
    def variables(self):
        return {"rocm_mirror": URL, "rocm_key_fingerprint": self.fingerprint}

    def serve(self, host):
        """On the host's own loopback. mirror_server.py lists the faults that a URL can ask for."""
        host.sh(f"""
            systemd-run --quiet --unit mirror python3 {MOUNT}/mirror_server.py
            timeout 60 bash -c 'until : < /dev/tcp/127.0.0.1/8000; do sleep 0.1; done' 2> /dev/null
        """)


def ensure(*formats):
    """`formats` are apt and dnf. Rebuilt when the rig changes, and weekly as its keys age."""
    sources = sorted([*_HERE.glob("*package*.py"), *_HERE.glob("mirror*.py")])
    recipe = b"".join(path.read_bytes() for path in sources)
    age = f"{formats}{others.KERNEL}{time.time() // (7 * _DAY)}".encode()
    folder = CACHE / f"mirror-{hashlib.sha256(recipe + age).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "mirror.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "fingerprint").exists():
            shutil.rmtree(folder, ignore_errors=True)
            with tempfile.TemporaryDirectory() as home:
                try:
                    _build(folder, formats, ("gpg", "--batch", "--homedir", home))
                finally:
                    run("gpgconf", "--homedir", home, "--kill", "all")
    return Mirror(folder)


def _build(folder, formats, gpg):
    ours, stranger, keys = _make_keys(gpg)
    for name, text in keys.items():
        _write(folder / "keys" / name, text)
    run(*gpg, "--output", folder / "keys/good.gpg", "--export", ours)
    for path in ("rocm.gpg.key", "gpg/packages.gpg", "packages/gpg/rocm.gpg"):
        _write(folder / "rocm" / path, keys["good"])
    # Any real shared object will do for the linker.
    extensions = Path(sysconfig.get_config_var("DESTSHARED"))
    library = min(extensions.glob("*.so"), key=lambda path: path.stat().st_size).read_bytes()
    for name in formats:
        build = {"apt": _build_apt, "dnf": _build_dnf}[name]
        build(folder, library, (*gpg, "--local-user", ours), amd.CLASSIC, amd.CORE_SDK)
        build(folder / "stranger", library, (*gpg, "--local-user", stranger), ["6.4.3"], [])
    _write(folder / "stranger/rocm/rocm.gpg.key", keys["good"])
    shutil.copy(_HERE / "mirror_server.py", folder)
    _write(folder / "fingerprint", ours)


def _days_ago(gpg, days):
    return (*gpg, "--faked-system-time", f"{int(time.time()) - days * _DAY}!")


def _make_keys(gpg):
    """One key at three points of its life, a stranger's, and a file that holds both."""

    def days_ago(days):
        return (*_days_ago(gpg, days), "--passphrase", "")

    def generate(name, lifetime):
        run(*days_ago(30), "--quick-generate-key", name, "rsa2048", "sign", lifetime)
        listing = run(*gpg, "--with-colons", "--list-keys", name)
        return listing.split("\nfpr:")[1].split(":")[8]

    def export(*fingerprints):
        return run(*gpg, "--armor", "--export", *fingerprints)

    # Each extension replaces the self-signature, so no later copy holds an earlier one's.
    ours, stranger = generate("Stand-in mirror", "10d"), generate("Stranger", "never")
    keys = {"expired": export(ours), "stranger": export(stranger)}
    for name, age, lifetime in (("expiring", 25, "55d"), ("good", 22, "2y")):
        run(*days_ago(age), "--quick-set-expire", ours, lifetime)
        keys[name] = export(ours)
    return ours, stranger, {**keys, "extra": export(ours, stranger)}


def _system_repositories(release, manager):
    """The folder and packages of each. Before 7.0, graphics were with the driver."""
    row, drivers = amd.CLASSIC[release], amd.driver(release, manager)
    if row.graphics:
        yield f"graphics/{row.graphics}", amd.graphics(row.graphics, manager)
    else:
        drivers += amd.graphics(release, manager)
    yield f"amdgpu/{row.driver_folder}", drivers


def _core_repositories(releases, library):
    for path, major in (("rocm/packages-multi-arch", "7."), ("rocm/core/packages", "10.")):
        if held := [release for release in releases if release.startswith(major)]:
            yield path, [spec for release in held for spec in amd.core_sdk(release, library)]


def _build_apt(folder, library, sign, classic, core):
    def build(path, specs, suites=("stable",), sign=sign):
        apt_repository(folder / path, {"main": specs}, suites, sign)

    for release in classic:
        row = amd.CLASSIC[release]
        then = _days_ago(sign, 24) if release == SIGNED_EARLIER else sign
        build(f"rocm/apt/{row.folder}", amd.classic(release, "apt", library), row.suites, then)
        for path, specs in _system_repositories(release, "apt"):
            build(f"{path}/ubuntu", specs, row.suites, then)
    for path, specs in _core_repositories(core, library):
        build(f"{path}/debian12", specs)
        (folder / path / "debian13").symlink_to("debian12")
    if core:
        build("site/apt", [*others.site_packages(), *others.ubuntu_packages(), *amd.add_ons()])
        rocm = [spec for spec in amd.classic("6.1.0", "apt", library) if "6.1.0" not in spec.name]
        components = {
            "main": others.site_packages(),
            "thirdparty/amd-rocm61": rocm + amd.graphics("6.1.0", "apt"),
        }
        apt_repository(folder / "wikimedia", components, ["stable"], sign)


def _build_dnf(folder, library, sign, classic, core):
    for release in (release for release in classic if release >= "6.2"):
        row = amd.CLASSIC[release]
        specs = amd.classic(release, "dnf", library)
        dnf_repository(folder / f"rocm/el9/{row.folder}/main", specs, sign)
        for path, specs in _system_repositories(release, "dnf"):
            first, *more = row.el_minors
            dnf_repository(folder / path / "el" / first / "main/x86_64", specs, sign)
            for minor in more:
                (folder / path / "el" / minor).symlink_to(first)
    for path, specs in _core_repositories(core, library):
        dnf_repository(folder / path / "rhel9/x86_64", specs, sign)
    if core:
        specs = [*others.site_packages(), *others.el_packages(), *amd.add_ons()]
        dnf_repository(folder / "site/dnf", specs, sign)
        dnf_repository(folder / "site/dnf-later", others.epel_rocm("6.3.1"), sign)


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add_site_repository(host):
    """The operator's own packages, and on EL also those of the distribution."""
    host.sh(f"""
        key={MOUNT}/keys/good
        if [ -d /etc/yum.repos.d ]; then
            printf '[site]\\nname=site\\nbaseurl=file://{MOUNT}/site/dnf\\ngpgcheck=0\\n' \\
                > /etc/yum.repos.d/site.repo
        else
            cp $key /etc/apt/site.asc
            echo 'deb [signed-by=/etc/apt/site.asc] file:{MOUNT}/site/apt stable main' \\
                > /etc/apt/sources.list.d/site.list
        fi
    """)
