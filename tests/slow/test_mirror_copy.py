"""The copy against origins that fail, change or lie. gpg, rpm and the repositories are real."""

import fcntl
import gzip
import os
import shutil
import signal
import stat
from collections import namedtuple
from pathlib import Path

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.folder import carry_out
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.needs import Needs
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.planner import plan_copy
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.request import make_request
from rig import mirror, origin
from rig.amd_packages import AMD
from rig.package_formats import Spec, apt_repository, dnf_repository
from rig.shell import run

pytestmark = pytest.mark.xdist_group("copy")
APT, DNF = "rocm/core/packages/debian12", "rocm/core/packages/rhel9/x86_64"
SUITE, KEY = f"{APT}/dists/stable", "rocm/gpg/packages.gpg"
PACKAGES = f"{SUITE}/main/binary-amd64/Packages"
DEBIAN, ROCKY = ["debian", "12"], ["rocky", "9.7"]
both = pytest.mark.parametrize("platform", [DEBIAN, ROCKY], ids=["apt", "dnf"])
Keys = namedtuple("Keys", "fingerprint ours stranger")


def release(series, build=1, content=""):
    files = {f"/opt/rocm/core-{series}/file": content}
    base = Spec(f"amdrocm-base{series}", f"{series}.0-{build}", AMD, files=files)
    return [base, Spec(f"amdrocm-core{series}", base.version, AMD, [base])]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    home = tmp_path_factory.mktemp("gpg")
    gpg = ("gpg", "--batch", "--homedir", home)

    def generate(name):
        run(*gpg, "--passphrase", "", "--quick-generate-key", name, "rsa2048", "sign", "never")
        return run(*gpg, "--with-colons", "--list-keys", name).split("\nfpr:")[1].split(":")[8]

    ours, stranger = generate("Origin"), generate("Stranger")
    yield Keys(ours, (*gpg, "--local-user", ours), (*gpg, "--local-user", stranger))
    run("gpgconf", "--homedir", home, "--kill", "all")


@pytest.fixture(scope="module")
def published(keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    apt_repository(folder / APT, {"main": release("10.0")}, ["stable"], keys.ours)
    dnf_repository(folder / DNF, release("10.0"), keys.ours)
    (folder / KEY).parent.mkdir()
    (folder / KEY).write_text(run(*keys.ours, "--armor", "--export", keys.fingerprint))
    return folder


class Site:
    def __init__(self, server, folder, fingerprint):
        self.server, self.origin, self.folder = server, server.folder, folder
        self.options = {"version": "10.0.0", "packages": "amdrocm-core"}
        self.options |= {"key_fingerprint": fingerprint, "retries": 0}

    def plan(self, platform=DEBIAN, everything=False, **options):
        places = {"folder": str(self.folder), "origin": self.server.url}
        needs = Needs({**self.options, **options}, [platform], everything=everything, **places)
        self.request = make_request({"gpu1": needs})
        return plan_copy(self.request)

    def copy(self, *arguments, **options):
        self.server.requests.clear()
        work = self.plan(*arguments, **options).work
        carry_out(work, self.request.origin, print)
        return work.paths

    def refuses(self, message, *arguments, **options):
        before = self.served()
        with pytest.raises(GpuError, match=message):
            self.copy(*arguments, **options)
        assert self.served() == before

    def served(self):
        files = (path for path in self.folder.rglob("*") if ".incomplete" not in path.parts)
        return {str(p.relative_to(self.folder)): p.read_bytes() for p in files if p.is_file()}

    def is_true_copy(self):
        served = self.served()
        return served and all((self.origin / p).read_bytes() == served[p] for p in served)

    def names(self):
        return {path.name.split("_")[0] for path in self.folder.rglob("*.deb")}

    def publish(self, platform, specs, sign):
        shutil.rmtree(self.origin / (APT if platform == DEBIAN else DNF))
        if platform == DEBIAN:
            apt_repository(self.origin / APT, {"main": specs}, ["stable"], sign)
        else:
            dnf_repository(self.origin / DNF, specs, sign)

    def sign_anew(self, sign):
        (self.origin / SUITE / "InRelease").unlink()
        text = run("apt-ftparchive", "release", self.origin / SUITE)
        (self.origin / SUITE / "InRelease").write_text(run(*sign, "--clearsign", input=text))


@pytest.fixture
def site(published, keys, tmp_path):
    with origin.serve(shutil.copytree(published, tmp_path / "origin")) as server:
        yield Site(server, tmp_path / "deep/copy", keys.fingerprint)


@pytest.fixture
def amd(tmp_path):
    stand_in = mirror.ensure("apt", "dnf")
    with origin.serve(stand_in.folder) as server:
        site = Site(server, tmp_path / "copy", stand_in.fingerprint)
        del site.options["packages"]
        yield site


def base_package(folder, platform):
    [path] = folder.rglob(f"amdrocm-base*.{'deb' if platform == DEBIAN else 'rpm'}")
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def flip_a_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


@both
def test_only_what_is_missing_or_damaged_is_fetched(site, platform):
    umask = os.umask(0o077)
    try:
        site.copy(platform)
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(p.stat().st_mode) for p in site.folder.rglob("*")} == {0o644, 0o755}
    assert (site.copy(platform), site.server.packages_asked_for()) == ([], [])

    flip_a_bit(damaged := base_package(site.folder, platform))
    assert site.plan(platform).work.bytes_to_fetch() == damaged.stat().st_size
    assert site.copy(platform) == [str(damaged.relative_to(site.folder))]
    assert len(site.server.packages_asked_for()) == 1
    assert site.is_true_copy()
    assert os.listdir(site.folder) == ["rocm"]


@pytest.mark.parametrize("server", ["with ranges", "without ranges", "after a bad part"])
def test_a_download_that_broke_off_is_resumed(site, server):
    whole = site.plan().work.bytes_to_fetch()
    site.server.cut = "amdrocm-core.*deb"
    site.refuses("closed before the end")
    core = site.server.packages_asked_for()[-1][0]
    assert site.plan().work.bytes_to_fetch() == (site.origin / core).stat().st_size - 100 < whole

    site.server.cut, site.server.ranges = None, server != "without ranges"
    again = [(core, 0)] * (server == "after a bad part")
    if again:
        flip_a_bit(min((site.folder / ".incomplete").iterdir(), key=os.path.getsize))
    site.copy()
    assert site.server.packages_asked_for() == [(core, 100), *again]
    assert site.is_true_copy()


def test_a_server_that_keeps_breaking_off_is_worn_down(site, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _seconds: None)
    site.server.cut = "deb$"
    site.copy(retries=1)
    assert site.is_true_copy()


@both
def test_an_interrupted_update_leaves_what_hosts_use(site, keys, platform):
    site.copy(platform)
    site.publish(platform, release("10.0", content="rebuilt under the same name"), keys.ours)
    site.server.cut = "amdrocm-core.*(deb|rpm)"
    next(site.folder.rglob("amdrocm-core*")).unlink()
    site.refuses("closed before the end", platform)

    site.server.cut = None
    site.copy(platform)
    assert site.copy(platform) == []


def test_ctrl_c_waits_until_the_index_is_in_place(site, monkeypatch):
    replace = Path.replace

    def interrupted(source, target):
        os.kill(os.getpid(), signal.SIGINT)
        replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            site.copy()
    finally:
        signal.signal(signal.SIGINT, before)
    assert site.plan().work.paths == []


@both
def test_a_new_index_brings_the_new_builds_of_what_other_hosts_use(site, keys, platform):
    site.copy(platform)
    site.publish(platform, release("10.0", build=2) + release("10.1"), keys.ours)
    site.copy(platform, version="10.1.0")
    assert site.plan(platform, version="10.0.0").work.paths == []


@both
def test_a_package_that_is_not_the_indexed_one_is_refused(site, platform):
    flip_a_bit(base_package(site.origin, platform))
    site.refuses("does not have the size and checksum", platform)


@both
def test_a_strangers_signature_is_refused(site, keys, platform):
    site.publish(platform, release("10.0"), keys.stranger)
    site.refuses(f"is not signed by the key {keys.fingerprint}", platform)


def test_an_rpm_without_a_signature_is_refused(site):
    run("rpmsign", "--delsign", base_package(site.origin, ROCKY))
    run("createrepo_c", "--quiet", site.origin / DNF)
    site.refuses("amdrocm-base.*is not signed", ROCKY)


def test_another_key_is_refused(site, keys):
    site.refuses("only D0F004A0025A1145C7807FCD0701EAC4D5E02107 is trusted", key_fingerprint=None)
    (site.origin / KEY).write_text(run(*keys.ours, "--armor", "--export"))
    site.refuses(f"but only {keys.fingerprint} is trusted")


def test_only_the_signed_text_of_an_index_counts(site):
    top = site.origin / SUITE / "InRelease"
    signed = top.read_text()
    edit(site.origin / PACKAGES, "stand-in", "changed")
    site.refuses("Packages does not have the size and checksum")

    unsigned = run("apt-ftparchive", "release", site.origin / SUITE)
    top.write_text(f"{unsigned}\n{signed}")
    site.refuses("Packages does not have the size and checksum|is not signed")
    for text in (unsigned, signed.replace("Suite: stable", "Suite: other")):
        top.write_text(text)
        site.refuses("InRelease is not signed")


def test_a_signature_on_dnfs_index_is_checked_and_kept(site, keys):
    site.server.missing = 403
    site.copy(ROCKY)
    top = site.origin / DNF / "repodata/repomd.xml"
    run(*keys.stranger, "--armor", "--detach-sign", top)
    site.refuses("repomd.xml is not signed", ROCKY)
    run(*keys.ours, "--yes", "--armor", "--detach-sign", top)
    assert site.copy(ROCKY) == [f"{DNF}/repodata/repomd.xml.asc"]


@pytest.mark.parametrize("path", ["../../../../../outside", "{tmp}/outside", "pool/../../outside"])
def test_a_path_that_leaves_the_repository_is_refused_even_if_signed(site, keys, tmp_path, path):
    edit(site.origin / PACKAGES, "Filename: pool", f"Filename: {path.format(tmp=tmp_path)}")
    site.sign_anew(keys.ours)
    site.refuses("not a plain path")
    assert site.server.packages_asked_for() == []


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ('href="../../../../../../', "not a plain path"),
        ('href="x86_64/', "outside repodata"),
        ('xml:base="file:///srv/" href="repodata/', "not a plain path"),
        ('"', "not an index that can be read"),
    ],
)
def test_dnfs_index_is_not_trusted_with_a_path(site, location, message):
    edit(site.origin / DNF / "repodata/repomd.xml", 'href="repodata/', location)
    site.refuses(message, ROCKY)


def test_a_stale_form_of_the_package_list_is_left_out(site, keys):
    """github.com/ROCm/clr/issues/187: Packages was right, and Packages.gz was not."""
    packed = site.origin / f"{PACKAGES}.gz"
    packed.write_bytes(gzip.compress((site.origin / PACKAGES).read_bytes()))
    site.sign_anew(keys.ours)
    (site.origin / PACKAGES).unlink()
    assert f"{PACKAGES}.gz" in site.copy()

    site.publish(DEBIAN, release("10.0", build=2), keys.ours)
    packed.write_bytes(gzip.compress((site.origin / PACKAGES).read_bytes()))
    site.sign_anew(keys.ours)
    packed.write_bytes(site.served()[f"{PACKAGES}.gz"])
    site.copy()
    assert [path for path in site.served() if "Packages" in path] == [PACKAGES]


def test_an_extended_key_keeps_its_earlier_signature(site, amd):
    key = site.origin / "rocm/rocm.gpg.key"
    for name in ("rocm/apt", "amdgpu"):
        (site.origin / name).symlink_to(amd.origin / name)
    site.options = {**amd.options, "version": "6.4.3"}
    for name in ("expiring", "good", "expiring"):
        shutil.copy(amd.origin / "keys" / name, key)
        site.copy()
        assert site.copy() == []
    packets = run(
        "gpg", "--homedir", site.origin, "--list-packets", site.folder / "rocm" / key.name
    )
    assert packets.count(":signature packet:") == 2


def test_two_runs_do_not_share_a_folder(site):
    site.folder.mkdir(parents=True)
    descriptor = os.open(site.folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    site.refuses("Another run is filling")
    os.close(descriptor)


def test_too_little_disk_is_refused_before_any_download(site, keys):
    edit(site.origin / PACKAGES, "\nSize: ", "\nSize: 1000000000000")
    site.sign_anew(keys.ours)
    site.refuses("Too little disk")
    assert not site.folder.exists()


def test_what_the_origin_lacks_is_named(site):
    site.refuses("has no amdrocm-core10.1 of ROCm 10.1.0 for debian 12", version="10.1.0")
    site.refuses("debian13/dists/stable/InRelease is not there", ["debian", "13"])
    [warning] = site.plan(packages="amdrocm-blsa").warnings
    assert "has no amdrocm-blsa10.0 for debian 12" in warning


def test_the_driver_and_graphics_come_from_the_folders_that_a_host_would_choose(amd):
    amd.copy(["rocky", "9.8"], version="7.2.2", driver="dkms")
    paths = {path.rpartition("/")[0] for path in amd.served() if path.endswith("repomd.xml")}
    assert paths == {
        "rocm/el9/7.2.2/main/repodata",
        "graphics/7.2.1/el/9.7/main/x86_64/repodata",
        "amdgpu/30.30.2/el/9.7/main/x86_64/repodata",
    }
    assert len(list(amd.folder.rglob("amdgpu-dkms*.rpm"))) == 2


def test_without_known_gpus_the_core_sdk_is_copied_for_each(amd):
    amd.copy(gfx_targets="gfx942")
    assert {name for name in amd.names() if "-core" in name} == {"amdrocm-core10.0-gfx942"}
    amd.copy()
    assert {"amdrocm10.0", "amdrocm10.0-gfx90a"} < amd.names()


def test_everything_is_the_whole_release_in_one_kind_of_package(amd):
    amd.copy(version="6.4.3", everything=True)
    assert {"rocm", "rocdecode", "hip-dev"} < amd.names()
    assert [name for name in amd.names() if name.endswith("6.4.3")] == []
