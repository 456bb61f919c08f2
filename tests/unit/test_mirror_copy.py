"""The offline copy's decisions that need no origin. The slow suites make copies."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror import formats
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.choice import with_dependencies
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.files import amount, below
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.needs import (
    Needs,
    parse_platforms,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.request import make_request

URL = "https://origin.invalid/rocm"


def needs(version="6.4.3", platform=("debian", "12"), **settings):
    return Needs({"version": version}, [platform], **{"folder": "/srv/amd", **settings})


@pytest.mark.parametrize(
    "given",
    [
        ["debian 12", "ubuntu 24.04", "rhel 9.6"],
        "Debian12, ubuntu2404,EL-9.6\r",
        "['debian:12', \"Ubuntu 24.04\", 'RedHat 9.6']",
    ],
)
def test_platforms_as_people_type_them(given):
    assert list(map(str, parse_platforms(given))) == ["debian 12", "ubuntu 24.04", "rhel 9.6"]


@pytest.mark.parametrize("given", ["debian", "bookworm", "debian 10", "sles 15", 12, True])
def test_another_platform_is_refused(given):
    with pytest.raises(GpuError, match="rocm_mirror_copy_platforms holds"):
        parse_platforms(given)


@pytest.mark.parametrize(
    "path",
    ["", "..", "a/../b", "/a", "a//b", ".incomplete/a", "a\\b", "a?b", "a#b", "a\nb", "x://a"],
)
def test_a_path_must_be_plain(path):
    with pytest.raises(GpuError, match="not a plain path"):
        below(URL, path)


def test_by_default_each_file_comes_from_its_own_server():
    origin = make_request({"gpu1": needs()}).origin
    assert origin.address(below(URL, "./pool/g++_1%3a2~3.deb")) == (
        f"{URL}/pool/g%2B%2B_1%253a2~3.deb"
    )


def test_hosts_that_are_alike_count_once():
    hosts = {"a": needs(), "b": needs("v6.4.3"), "c": needs("7.2.2"), "cpu": Needs()}
    assert len(make_request(hosts).wishes) == 2


def test_all_refusals_come_together():
    hosts = {f"old{n}": needs("10.0.0", ("debian", "11")) for n in range(7)}
    with pytest.raises(GpuError) as refusal:
        make_request({**hosts, "down": Needs(refusals=["Unreachable."])})
    old, down = str(refusal.value).splitlines()
    assert old.startswith("old0, old1, old2, old3, old4 and 2 more: AMD builds no Core SDK")
    assert down == "down: Unreachable."


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ([Needs()], "nothing to copy"),
        ([needs(folder=None)], "Set rocm_mirror_copy_folder"),
        ([needs(), needs(folder="/srv/other")], "folder holds for the whole run"),
        ([needs(), needs(origin="http://ops:secret@origin.invalid")], "origin holds for the whole"),
        ([needs(origin="ops:secret@origin.invalid")], "origin is not a plain URL"),
    ],
)
def test_a_request_that_cannot_work(hosts, message):
    with pytest.raises(GpuError, match=message) as refusal:
        make_request({f"gpu{n}": each for n, each in enumerate(hosts)})
    assert "secret" not in str(refusal.value)


def chosen(entries, *names):
    choice = with_dependencies(names, entries)
    return {entry.package.name for entry in choice.entries}, choice.outside


def test_a_debs_needs_are_followed_and_its_recommendations_are_not():
    relations = {
        "top": "Pre-Depends: early\nDepends: one (>= 1) | other:any,\n virtual, libc6 | musl\n"
        "Recommends: spare",
        "provider": "Provides: virtual (= 1)\nDepends: top",
        **dict.fromkeys(("early", "one", "other", "spare"), "Description: a\n Depends: spare"),
    }
    text = "\n\n".join(
        f"Package: {name}\nVersion: 1\nFilename: {name}.deb\nSize: 1\nSHA256: 0\n{fields}"
        for name, fields in relations.items()
    )
    assert chosen(formats.deb_entries(URL, text), "top") == (
        {"top", "early", "one", "other", "provider"},
        {"libc6 or musl"},
    )


def test_an_rpms_library_does_not_bring_its_twin():
    def rpm(name, requires=(), provides=(), arch="x86_64"):
        lists = "".join(
            f"<r:{kind}>{''.join(f'<r:entry name={n!r}/>' for n in names)}</r:{kind}>"
            for kind, names in (("requires", requires), ("provides", provides))
        )
        return (
            f"<package><name>{name}</name><arch>{arch}</arch><version ver='1' rel='1'/>"
            f"<checksum type='sha'>0</checksum><size package='1'/><location href='{name}.{arch}'/>"
            f"<format>{lists}<file>/bin/{name}</file></format></package>"
        )

    library = ["libhsa.so.1()(64bit)"]
    packages = [
        rpm("top", [*library, "hsa", "/bin/tool", "(rich >= 1.2 or perl(File::Which))"]),
        *(rpm(name, provides=library) for name in ("hsa", "hsa6.4.3")),
        *(rpm(name) for name in ("tool", "rich", "spare")),
        rpm("top", ["spare"], arch="src"),
    ]
    primary = f"<metadata xmlns='common' xmlns:r='rpm'>{''.join(packages)}</metadata>"
    entries = formats.rpm_entries(URL, primary)
    assert chosen(entries, "top") == ({"top", "hsa", "tool", "rich"}, set())


def test_amounts():
    assert list(map(amount, (0, 2_500_000, 31_400_000_000))) == ["0.0 kB", "2.5 MB", "31.4 GB"]
