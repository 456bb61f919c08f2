"""Build and sign real apt and dnf repositories from package specs."""

import hashlib
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from .shell import run

_OWN_FOLDER = re.compile("/opt/|/usr/src/")


@dataclass
class Spec:
    name: str
    version: str  # [epoch:]upstream-revision
    maker: str
    needs: list = field(default_factory=list)  # names, or Specs for an exact version
    files: dict = field(default_factory=dict)
    recommends: list = field(default_factory=list)
    after_install: str = ""
    before_removal: str = ""
    arch: str = "amd64"
    size: str = "64"


def lay_out(spec, root):
    for path, content in spec.files.items():
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        target.chmod(0o755 if "/bin/" in path else 0o644)


def build_deb(spec, folder):
    needs = [f"{n.name} (= {n.version})" if isinstance(n, Spec) else n for n in spec.needs]
    fields = {
        "Package": spec.name,
        "Version": spec.version,
        "Architecture": spec.arch,
        "Maintainer": spec.maker,
        "Installed-Size": spec.size,
        "Depends": ", ".join(needs),
        "Recommends": ", ".join(spec.recommends),
        "Description": "stand-in for tests",
    }
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        lay_out(spec, root)
        (root / "DEBIAN").mkdir()
        (root / "DEBIAN/control").write_text("".join(f"{k}: {v}\n" for k, v in fields.items() if v))
        if conffiles := [f"{path}\n" for path in spec.files if path.startswith("/etc/")]:
            (root / "DEBIAN/conffiles").write_text("".join(conffiles))
        for script, text in (("postinst", spec.after_install), ("prerm", spec.before_removal)):
            if text:
                (root / "DEBIAN" / script).write_text(f"#!/bin/sh -e\n{text}\n")
                (root / "DEBIAN" / script).chmod(0o755)
        run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, folder)


def apt_repository(folder, components, suites, sign):
    """`components` maps names to specs. `sign` is a gpg command line that names the key."""
    for component, specs in components.items():
        (folder / "pool" / component).mkdir(parents=True)
        for spec in specs:
            build_deb(spec, folder / "pool" / component)
        packages = run("apt-ftparchive", "packages", f"pool/{component}", cwd=folder)
        for suite in suites:
            index = folder / "dists" / suite / component / "binary-amd64/Packages"
            index.parent.mkdir(parents=True)
            index.write_text(packages)
    for suite in suites:
        top = folder / "dists" / suite
        fields = {"Origin": "repo.radeon.com", "Suite": suite, "Codename": suite}
        fields.update(Components=" ".join(components), Architectures="amd64")
        options = [f"-oAPT::FTPArchive::Release::{k}={v}" for k, v in fields.items()]
        release = run("apt-ftparchive", *options, "release", top)
        (top / "InRelease").write_text(run(*sign, "--clearsign", input=release))


def rpm_spec(spec, root):
    epoch, _colon, version = spec.version.rpartition(":")
    upstream, revision = version.split("-")
    needs = [f"{n.name} = {n.version}" if isinstance(n, Spec) else n for n in spec.needs]
    owned = {str(p) for path in spec.files for p in Path(path).parents if _OWN_FOLDER.match(str(p))}
    # Lua, as the test host's rpm database has no package that provides /bin/sh.
    scripts = {"post": spec.after_install, "preun": spec.before_removal}
    return "\n".join(
        [
            f"Name: {spec.name}\nVersion: {upstream}\nRelease: {revision}",
            *([f"Epoch: {epoch}"] if epoch else []),
            *(["BuildArch: noarch"] if spec.arch == "all" else []),
            f"Packager: {spec.maker}\nSummary: stand-in\nLicense: MIT\nAutoReqProv: no",
            *(f"Requires: {need}" for need in needs),
            *(f"Recommends: {name}" for name in spec.recommends),
            f"%description\nstand-in for tests\n%install\ncp -a {root}/. %{{buildroot}}",
            *(
                f"%{name} -p <lua>\nos.execute([[{text}]])"
                for name, text in scripts.items()
                if text
            ),
            "%files",
            *(f"%dir {folder}" for folder in owned),
            *(f"{'%config(noreplace) ' * path.startswith('/etc/')}{path}" for path in spec.files),
        ]
    )


def dnf_repository(folder, specs, sign):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work:
        for spec in specs:
            root = Path(work, hashlib.sha256(repr(spec).encode()).hexdigest())
            root.mkdir()
            lay_out(spec, root)
            Path(work, "package.spec").write_text(rpm_spec(spec, root) + "\n")
            macros = (f"_topdir {work}", f"_rpmdir {folder}", "__os_install_post %{nil}")
            defines = [word for macro in macros for word in ("--define", macro)]
            run(
                "rpmbuild",
                "-bb",
                *defines,
                "--define",
                "_build_id_links none",
                f"{work}/package.spec",
            )
    home, key = sign[sign.index("--homedir") + 1], sign[-1]
    signing = ("--define", "__gpg /usr/bin/gpg", "--define", f"_gpg_name {key}")
    run(
        "rpmsign",
        *signing,
        "--addsign",
        *folder.rglob("*.rpm"),
        env={**os.environ, "GNUPGHOME": home},
    )
    run("createrepo_c", "--quiet", folder)
