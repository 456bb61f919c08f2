"""Settings as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.values import switch
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources.files import source_files
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import (
    Platform,
    supported_platform,
)

DEBIAN, ROCKY = Platform("debian", "12"), Platform("rocky", "9.6")


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("6.2.4", ["6.2.4", "v6.2.4", " V6.2.4\n", "6.2.4-139", "6.2.60204-1", 624, 60204]),
        ("6.2.4", ["6.2.4.60204-139~24.04"]),
        ("6.2.0", ["6.2", 6.2, 62, "6.2.0"]),
        ("5.4.0", [54, "54"]),
        ("6.1.0", [61]),
        ("4.3.1", [431]),
        ("7.1.0", ["7.1", "7.1.0", 71]),
        ("7.2.0", [7.2]),
        ("7.10.0", ["7.10"]),
        ("7.14.0", [7.14, 714]),
        ("10.0.0", [10.0, "10.0.0-4", 100]),
        ("10.1.0", ["10.1", 101]),
        ("None", [None, "", "  ", "none"]),
    ],
)
def test_versions_mean_what_their_writer_meant(meant, typed):
    assert {str(parse_settings({"version": value}).version) for value in typed} == {meant}


@pytest.mark.parametrize(
    ("raw", "error"),
    [
        ({"version": 7.1}, "7.1 or 7.10. Put it in quotes"),
        ({"version": 6.10}, "6.1 or 6.10. Put it in quotes"),
        ({"version": "latest"}, "newest .* 10.1.0"),
        ({"version": True}, "not a release"),
        ({"version": 7}, "not a release"),
        ({"version": "6.2.4\ndeb http://x y z"}, "not a release"),
        ({"version": 431}, "4.3.1 is too old"),
        ({"version": "6.2.9"}, "no ROCm 6.2.9. The nearest releases are 6.2.3, 6.2.4, 6.3.0"),
        ({"version": "8.0"}, "nearest releases are 7.13.0, 7.14.0, 10.0.0"),
        ({"version": "7.2.5"}, r"rocm_releases: \{'7.2.5': \{graphics: '<"),
        ({"version": "10.3", "driver": "dkms"}, r"\{'10.3.0': \{driver: '<"),
        ({"version": "7.2.5", "releases": {"7.2.5": {"graphics": 7.3}}}, "in quotes"),
        ({"version": "7.2.5", "releases": {"7.2.5": "7.2.5"}}, "with a mapping"),
        ({"version": "6.2", "reboot": "maybe"}, "rocm_reboot is 'maybe'"),
        ({"version": "6.2", "packages": ["rocm -o x"]}, "not a package name"),
        ({"version": "6.2", "packages": ["systemd-"]}, "not a package name"),
        ({"version": "6.2", "prerequisites": ["--purge"]}, "rocm_prerequisites"),
        ({"version": "6.2", "key_fingerprint": "9386B48A1A693C5C"}, "all 40"),
        ({"version": "6.2", "mirror": "mirror.example.org"}, "not a plain URL"),
        ({"version": "6.2", "timeout": 0}, "Give seconds from 1"),
        ({"version": "6.1.2", "source": "distro", "driver": "dkms"}, "needs rocm_source: amd"),
    ],
)
def test_bad_settings_are_refused_with_a_remedy(raw, error):
    with pytest.raises(GpuError, match=error):
        make_target(parse_settings(raw), DEBIAN, [])


@pytest.mark.parametrize(
    ("state", "typed"),
    [
        ("on", [True, "yes", "True", "on", 1, " true "]),
        ("off", [False, "false", "No", "off", 0]),
        ("unset", [None, ""]),
    ],
)
def test_flags(state, typed):
    assert {switch(value, "flag") for value in typed} == {state}


def test_a_number_that_may_have_lost_a_zero_is_taken_on_a_host_that_has_that_release():
    assert str(parse_settings({"version": 6.1}, active="6.1.0").version) == "6.1.0"


def test_every_fault_in_the_settings_is_named_at_once():
    with pytest.raises(GpuError) as refusal:
        parse_settings({"version": "latest", "driver": "dkm", "retries": -1, "timeout": "soon"})
    assert len(refusal.value.faults) == 4


def test_typed_and_clean_settings_mean_the_same():
    clean = {"driver": "dkms", "adopt": True, "packages": ["a1", "b1"], "gfx_targets": ["gfx942"]}
    typed = {"driver": " DKMS", "adopt": "Yes", "packages": "a1, b1,", "gfx_targets": "GFX942"}
    assert parse_settings({**typed, "firmware": "", "timeout": "30"}) == parse_settings(clean)


def test_a_fingerprint_can_be_pasted_from_gpg():
    pasted = "ca8b b472 7a47 b4d0 9b4e  e896 9386 b48a 1a69 3c5c"
    [fingerprint] = parse_settings({"key_fingerprint": pasted}).key_fingerprint
    assert fingerprint.endswith("9386B48A1A693C5C")
    for both in ([pasted, "a" * 40], f"{pasted}, {'a' * 40}", str([pasted, "a" * 40])):
        assert parse_settings({"key_fingerprint": both}).key_fingerprint == (fingerprint, "A" * 40)


@pytest.mark.parametrize(
    "release", ["ID=arch", 'ID=debian\nVERSION_ID="10"', 'ID="rhel"\nVERSION_ID="8.10"']
)
def test_other_systems_are_refused(tmp_path, release):
    (tmp_path / "os-release").write_text(release)
    with pytest.raises(GpuError, match="installs on Debian 11 to 13"):
        supported_platform(str(tmp_path / "os-release"))


@given(
    text=st.text(alphabet="a1./:@%0A \t\r\n\x0b\x85[]=#$-", max_size=8),
    place=st.sampled_from(["version", "mirror", "credentials", "driver", "packages"]),
    platform=st.sampled_from([DEBIAN, ROCKY]),
)
def test_no_text_adds_a_line_to_a_sources_file_or_a_word_to_a_command(text, place, platform):
    def render(extra):
        def value(name, start):
            return start + (extra if name == place else "")

        raw = {
            "version": value("version", "6.2.4"),
            "mirror": f"https://{value('credentials', 'u:p')}@{value('mirror', 'm.example/a')}",
            "releases": {"6.2.4": {"driver": value("driver", "6.2.4")}},
            "packages": [value("packages", "rocm")],
        }
        plan = make_target(parse_settings(raw), platform, [])
        lines = [len(file.content.splitlines()) for file in source_files(plan)]
        words = [
            *plan.packages,
            *(place.url for repo in plan.repositories for place in repo.places),
        ]
        return lines, len(" ".join(words).split())

    usual = render("")
    try:
        assert render(text) == usual
    except GpuError:
        assert text
