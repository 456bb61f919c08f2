"""Build and sign real apt and dnf repositories from package specs."""

import hashlib
import os
import tempfile
from pathlib import Path

from .amd_packages import Spec
from .shell import run


def lay_out(spec, root):
    for path, content in spec.files.items():
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        target.chmod(0o755 if "/bin/" in path else 0o644)


def build_deb(spec, folder, dist):
    def version(of):
        return f"{'1:' if 'amdgpu' in of.name else ''}{of.version}{dist}"

    needs = [f"{n.name} (= {version(n)})" if isinstance(n, Spec) else n for n in spec.needs]
    fields = {
        "Package": spec.name,
        "Version": version(spec),
        "Architecture": "all" if "dkms" in spec.name else "amd64",
        "Maintainer": spec.maker,
        "Installed-Size": 64,
        "Depends": ", ".join(needs),
        "Description": "stand-in for tests",
    }
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        lay_out(spec, root)
        (root / "DEBIAN").mkdir()
        (root / "DEBIAN/control").write_text("".join(f"{k}: {v}\n" for k, v in fields.items() if v))
        for script, text in (("postinst", spec.after_install), ("prerm", spec.before_removal)):
            if text:
                (root / "DEBIAN" / script).write_text(f"#!/bin/sh -e\n{text}\n")
                (root / "DEBIAN" / script).chmod(0o755)
        run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, folder)


def apt_repository(folder, specs, suites, sign, dist=""):
    """`sign` is a gpg command line that names the key."""
    (folder / "pool").mkdir(parents=True)
    for spec in specs:
        build_deb(spec, folder / "pool", dist)
    packages = run("apt-ftparchive", "packages", "pool", cwd=folder)
    for suite in suites:
        top = folder / "dists" / suite
        (top / "main/binary-amd64").mkdir(parents=True)
        (top / "main/binary-amd64/Packages").write_text(packages)
        fields = {"Origin": "repo.radeon.com", "Suite": suite, "Codename": suite}
        fields.update(Components="main", Architectures="amd64")
        options = [f"-oAPT::FTPArchive::Release::{k}={v}" for k, v in fields.items()]
        release = run("apt-ftparchive", *options, "release", top)
        (top / "InRelease").write_text(run(*sign, "--clearsign", input=release))


def rpm_spec(spec, root):
    upstream, revision = spec.version.split("-")
    needs = [f"{n.name} = {n.version}.el9" if isinstance(n, Spec) else n for n in spec.needs]
    owned = {str(p) for path in spec.files for p in Path(path).parents if "rocm" in str(p)}
    # Lua, as the test host's rpm database has no package that provides /bin/sh.
    scripts = {"post": spec.after_install, "preun": spec.before_removal}
    guards = {"post": "true", "preun": "tonumber(arg[2]) == 0"}
    return "\n".join(
        [
            f"Name: {spec.name}\nVersion: {upstream}\nRelease: {revision}.el9",
            f"Packager: {spec.maker}\nSummary: stand-in\nLicense: MIT\nAutoReqProv: no",
            *(f"Requires: {need}" for need in needs),
            f"%description\nstand-in for tests\n%install\ncp -a {root}/. %{{buildroot}}",
            *(
                f"%{name} -p <lua>\nif {guards[name]} then os.execute([[{text}]]) end"
                for name, text in scripts.items()
                if text
            ),
            "%files",
            *(f"%dir {folder}" for folder in owned),
            *spec.files,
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
