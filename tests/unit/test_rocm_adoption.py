"""Other tools' sources, pins and keys, in the forms in which people save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources import files
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources.adoption import Leftovers
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources.other_sources import (
    entries,
    restored,
    without_rocm,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write

ROCM, OTHER = "https://x/rocm/apt/6.2", "https://x/device-metrics-exporter/apt/1.5"
LIST, DEB822 = "/etc/apt/sources.list.d/a.list", "/etc/apt/sources.list.d/a.sources"
REPO, PIN, KEY = "/etc/yum.repos.d/a.repo", "/etc/apt/preferences.d/a", "/etc/apt/keyrings/rocm.gpg"
GLOBAL_KEY = "/etc/apt/trusted.gpg.d/rocm-keyring.gpg"
CASES = [
    (LIST, f"deb {ROCM} jammy main", ""),
    (LIST, f"  deb [ arch=amd64 ] {ROCM} jammy main\ndeb {OTHER} s main\n", f"deb {OTHER} s main"),
    (LIST, "deb-src https://x/amdgpu/latest/ubuntu jammy proprietary\n", ""),
    (LIST, "deb http://w s main thirdparty/amd-rocm61 ci # a", "deb http://w s main ci"),
    (LIST, "deb http://w s thirdparty/amd-rocm61\n", ""),
    (DEB822, f"Types: deb\nURIs: {ROCM}\n\nuris: {OTHER}\n", f"uris: {OTHER}"),
    (
        DEB822,
        f"Types: deb\nuris: {ROCM}\n  {OTHER}\nSuites: s",
        f"Types: deb uris: {OTHER} Suites: s",
    ),
    (DEB822, "URIs: h\nComponents: main thirdparty/amd-rocm54\n", "URIs: h Components: main"),
    (DEB822, "URIs: https://x/rocm/core/packages/debian12\nSigned-By:\n -----BEGIN\n .\n x\n", ""),
    (REPO, "[a]\nenabled=0\n[b]\nbaseurl=https://x/rocm/el9/6.2/main\n", "[a] enabled=0"),
    (REPO, "[a]\nbaseurl = https://x/amdgpu/6.4/rhel/$amdgpudistro/main\n\n[b]\n", "[b]"),
    (PIN, "Package: *\nPin: release o=repo.radeon.com\n\nPackage: a\n", "Package: a"),
    (PIN, 'Package: *\npin: origin "repo.radeon.com"\nPin-Priority: 600', ""),
]


def in_force(text):
    return " ".join(" ".join(line for line in text.splitlines() if line[:1] != "#").split())


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("path", "text", "left"), CASES)
def test_only_rocm_is_switched_off_and_every_byte_comes_back(path, text, left, newline):
    text = text.replace("\n", newline)
    after = without_rocm(path, text)
    assert in_force(after) == left
    assert without_rocm(path, after) == after
    assert restored(after) == text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (LIST, f"#deb {ROCM} jammy main\ndeb {OTHER} jammy main # was {ROCM}\ndeb file:/srv ./"),
        (DEB822, f"URIs: {ROCM}\nEnabled: No\n\n# URIs: {ROCM}\nURIs: {OTHER}\n# {ROCM}\n"),
        (REPO, "[a]\nbaseurl=https://x/rocm/el9/6.2/main\nenabled = 0"),
        (REPO, "[a]\nbaseurl=https://x/rvs\ngpgkey=https://x/rocm/packages/gpg/rocm.gpg\n"),
        (PIN, "# Pin: release o=repo.radeon.com\nPackage: *\nPin: release o=Wikimedia\n"),
    ],
)
def test_what_does_not_serve_rocm_is_left_alone(path, text):
    assert without_rocm(path, text) == text


@given(
    path=st.sampled_from([LIST, DEB822, REPO, PIN]),
    lines=st.lists(
        st.sampled_from([*(line for case in CASES for line in case[1].split("\n")), "#"])
    ),
)
def test_any_file_can_be_handed_back(path, lines):
    text = "\n".join(lines)
    assert restored(without_rocm(path, text)) == text


@pytest.mark.parametrize(
    ("sources", "going"),
    [
        (f"deb [signed-by={KEY}] {ROCM} s main", [KEY, GLOBAL_KEY]),
        (
            f"deb [signed-by={KEY}] {ROCM} s main\ndeb [signed-by={KEY}] {OTHER} s main",
            [GLOBAL_KEY],
        ),
        (f"deb {ROCM} s main\ndeb http://debian s main", [GLOBAL_KEY]),
        (f"deb {ROCM} s main\ndeb {OTHER} s main", []),
        (f"deb {OTHER} s main", []),
    ],
)
def test_a_key_stays_while_another_repository_needs_it(tmp_path, sources, going):
    def tree():
        return {p: (p.read_bytes(), p.stat().st_mode) for p in tmp_path.rglob("*") if p.is_file()}

    for path in (KEY, GLOBAL_KEY):
        write(tmp_path / path[1:], b"key")
    write(tmp_path / LIST[1:], f"# M\xfcller\n{sources}".encode("latin-1"))
    (tmp_path / LIST[1:]).chmod(0o600)
    before, root = tree(), str(tmp_path)
    assert Leftovers("apt", root).keys == [root + key for key in going]

    Leftovers("apt", root).adopt(check_mode=True)
    assert tree() == before
    Leftovers("apt", root).adopt(check_mode=False)
    adopted = Leftovers("apt", root)
    assert (adopted.sources, adopted.keys) == ({}, [])
    adopted.hand_back(check_mode=False)
    assert tree() == before


def test_files_that_apt_does_not_read_are_not_found(tmp_path):
    for name in ("sources.list.d/rocm.list.save", "preferences.d/pin.bak", "preferences.d/pin~"):
        write(tmp_path / "etc/apt" / name, f"deb {ROCM} s main\nPin: release o=repo.radeon.com")
    found = Leftovers("apt", str(tmp_path))
    assert (found.sources, found.pins) == ({}, {})


def sources_of(version, system, others=()):
    target = make_target(parse_settings({"version": version}), Platform(*system.split()), [])
    return {file.path: file.content for file in files.source_files(target, others=others)}


def test_a_place_that_another_entry_serves_is_not_listed_twice():
    theirs = list(entries(LIST, "deb http://u:p@repo.radeon.com/rocm/apt/6.4.3/ jammy main"))
    ours = sources_of("6.4.3", "debian 12", theirs)[files.APT_SOURCES]
    assert [entry.url for entry in entries(DEB822, ours)] == [
        "https://repo.radeon.com/amdgpu/6.4.3/ubuntu"
    ]


def test_the_files_of_the_first_release_are_still_right():
    header = "# Managed by Ansible (gpufleet.node.rocm)\n"
    assert sources_of("10.0.0", "debian 12") == {
        files.APT_PIN: f"{header}Package: amdrocm*\n"
        "Pin: version /^([0-9]+:)?10\\.0\\.0([^0-9.]|$)/\nPin-Priority: 1001\n",
        files.APT_SOURCES: f"{header}Types: deb\n"
        "URIs: https://stable.repo.amd.com/rocm/core/packages/debian12\nSuites: stable\n"
        "Components: main\nArchitectures: amd64\nSigned-By: /etc/apt/keyrings/gpufleet-core.asc\n",
    }


def test_a_diff_shows_nobodys_credentials():
    text = "deb https://u:s3cr@t@x/y s main\npassword = s3cr\nmachine x login u password s3cr"
    assert "s3cr" not in files.without_credentials(text)
