"""The parser of the binary table."""

import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._exporter.gpu_metrics import (
    DamagedTableError,
    parse,
)
from rig.exporter_tables import BUSY, LAYOUTS, TAGS, table

VERSIONS = range(3, 10)
versions = st.sampled_from(VERSIONS)


@pytest.mark.parametrize("minor", VERSIONS)
def test_every_field_is_found_where_a_c_compiler_puts_it(minor):
    if minor == 9:
        names = TAGS.keys() - {"hotspot", "vcn_busy"}
    else:
        names = {entry.partition(":")[2] for entry in LAYOUTS[minor].split()} - {""}

    assert parse(table(minor)) == {
        name: [None if value == 0xFFFF else value for value in BUSY[name]] for name in names
    }


@pytest.mark.parametrize("minor", range(3, 9))
def test_unset_fields_have_no_value(minor):
    assert {value for values in parse(table(minor, {})).values() for value in values} == {None}


@pytest.mark.parametrize("version", [(1, 0), (1, 2), (1, 10), (2, 3), (3, 0)])
def test_unknown_versions_are_skipped(version):
    assert parse(struct.pack("<HBB", 120, *version) + table(3)[4:]) == {}


def test_a_known_version_of_another_size_is_not_trusted():
    with pytest.raises(DamagedTableError):
        parse(struct.pack("<HBB", 3872, 1, 7) + table(8)[4:])


@given(versions, st.data())
def test_a_truncated_table_is_refused(minor, data):
    blob = table(minor)
    with pytest.raises(DamagedTableError):
        parse(blob[: data.draw(st.integers(0, len(blob) - 1))])


@given(st.integers(0, len(table(9)) - 9))
def test_a_tagged_table_whose_fields_overrun_it_is_refused(length):
    with pytest.raises(DamagedTableError):
        parse(struct.pack("<HBB", 8 + length, 1, 9) + table(9)[4:])


@st.composite
def corrupted_tables(draw):
    blob = bytearray(table(draw(versions)))
    places = st.integers(0, min(len(blob), 400) - 1)
    for place, byte in draw(st.dictionaries(places, st.integers(0, 255))).items():
        blob[place] = byte
    return bytes(blob)


def with_tagged_header(body):
    return struct.pack("<HBB", 4 + len(body), 1, 9) + body


@given(st.binary() | st.binary(min_size=12).map(with_tagged_header) | corrupted_tables())
def test_any_bytes_give_fields_or_a_refusal(blob):
    with suppress(DamagedTableError):
        for name, values in parse(blob).items():
            assert name in BUSY
            assert 0 < len(values) <= len(blob)
