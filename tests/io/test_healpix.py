import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spheres import healpy

import manifold_scatter as ms
from manifold_scatter.cli import main

fits = pytest.importorskip("astropy.io.fits")

N = 12 * 16**2  # healpy writes rows of 1,024 pixels from this size on


@pytest.fixture
def maps(rng):
    return rng.standard_normal((3, N)).astype(np.float32)


def write_table(path, columns, **header):
    table = fits.BinTableHDU.from_columns(
        [fits.Column(name, code, array=values) for name, (code, values) in columns.items()]
    )
    table.header.update(header)
    table.writeto(path)
    return path


@pytest.mark.parametrize("name", ["map.fits", "MAP.FITS", "map.fits.gz"])
@pytest.mark.parametrize("nested", [False, True])
def test_maps_keep_their_ordering_and_names(tmp_path, maps, nested, name):
    healpy.write_map(tmp_path / name, maps, nest=nested, column_names=list("IQU"), dtype=np.float32)
    sphere = ms.load(tmp_path / name)
    assert (sphere.nside, sphere.nested, sphere.mask) == (16, nested, None)
    assert list(sphere.signals) == list("IQU")
    assert_array_equal(list(sphere.signals.values()), maps)


@pytest.mark.parametrize("partial", [False, True])
def test_unseen_and_unlisted_pixels_are_masked(tmp_path, maps, partial):
    values = np.where(np.arange(N) % 7 == 0, np.float32(healpy.UNSEEN), maps[0])
    healpy.write_map(tmp_path / "map.fits", values, partial=partial, dtype=np.float32)
    sphere = ms.load_healpix(tmp_path / "map.fits")
    assert_array_equal(sphere.mask, np.arange(N) % 7 > 0)
    assert_array_equal(*sphere.signals.values(), np.where(sphere.mask, maps[0], np.nan))


def test_headers_as_other_programs_write_them(tmp_path):
    counts = np.arange(48) - 1
    sphere = ms.load_healpix(
        write_table(tmp_path / "a.fits", {"HITS": ("J", counts)}, ORDERING="nest", BAD_DATA=-1)
    )
    assert (sphere.nside, sphere.nested, sphere.mask.sum()) == (2, True, 47)
    assert_array_equal(sphere.signals["HITS"][1:], counts[1:])
    unstated = write_table(tmp_path / "b.fits", {"T": ("E", counts)}, NSIDE="2")
    assert ms.load_healpix(unstated, "nested").nested


@pytest.mark.parametrize("names", [("PIXEL", "T"), ("T", "pixel")])
def test_a_column_of_pixel_numbers_places_the_values_without_any_keyword(tmp_path, rng, names):
    pixels = rng.permutation(48)
    columns = {name: ("E", 2 * pixels) if name == "T" else ("J", pixels) for name in names}
    sphere = ms.load_healpix(write_table(tmp_path / "a.fits", columns, ORDERING="RING", NSIDE=2))
    assert list(sphere.signals) == ["T"]
    assert_array_equal(sphere.signals["T"], 2 * np.arange(48))


def test_partial_coverage_may_list_every_pixel_implicitly(tmp_path):
    header = {"ORDERING": "RING", "OBJECT": "PARTIAL", "INDXSCHM": "IMPLICIT"}
    path = write_table(tmp_path / "a.fits", {"T": ("E", np.arange(48))}, **header)
    assert_array_equal(ms.load_healpix(path).signals["T"], np.arange(48))


@pytest.mark.parametrize("mark", [-999.9, "-999.9", "NaN"])
def test_the_mark_for_gaps_may_be_text(tmp_path, mark):
    columns = {"T": ("E", np.r_[float(mark), np.ones(47)])}
    path = write_table(tmp_path / "a.fits", columns, ORDERING="RING", BAD_DATA=mark)
    assert_array_equal(ms.load_healpix(path).mask, np.arange(48) > 0)


def test_blank_or_unwanted_columns_do_not_spoil_the_others(tmp_path):
    values, blank = ("E", np.arange(48)), ("E", np.full(48, healpy.UNSEEN))
    path = write_table(tmp_path / "a.fits", {"I": values, "Q": blank}, ORDERING="RING")
    with pytest.warns(UserWarning, match="without any data: Q"):
        sphere = ms.load_healpix(path)
    assert (list(sphere.signals), sphere.mask) == (["I"], None)
    columns = {"PROB": values, "DISTMU": ("E", np.full(48, np.inf))}
    path = write_table(tmp_path / "b.fits", columns, ORDERING="RING")
    assert_array_equal(*ms.load_healpix(path, columns="prob").signals.values(), np.arange(48))
    with pytest.raises(ms.InputError, match="among PROB, DISTMU"):
        ms.load_healpix(path, columns=["T"])


@pytest.mark.parametrize(
    ("columns", "header", "cause"),
    [
        ({"T": ("E", np.ones(48))}, {"ORDERING": ""}, "no ORDERING"),
        ({"T": ("E", np.ones(50))}, {}, "no HEALPix size"),
        ({"T": ("E", np.ones(48))}, {"NSIDE": 4}, r"nside 4 needs \(192,\)"),
        ({"T": ("E", np.r_[1, 1, np.nan, np.ones(45)])}, {}, "'T' is NaN.*pixel 2"),
        ({"T": ("E", np.ones(48))}, {"ORDERING": "NUNIQ"}, "multi-order"),
        ({"NAME": ("4A", ["a"] * 48)}, {}, "no column of values"),
        ({"P": ("J", [0, 48]), "T": ("E", [1, 2])}, {"OBJECT": "PARTIAL", "NSIDE": 2}, "0 to 47"),
        ({"P": ("J", [3, 3]), "T": ("E", [1, 2])}, {"OBJECT": "PARTIAL", "NSIDE": 2}, "distinct"),
        ({"P": ("J", [3, 4]), "T": ("E", [1, 2])}, {"OBJECT": "PARTIAL"}, "nside must"),
    ],
)
def test_bad_tables_name_file_and_cause(tmp_path, columns, header, cause):
    path = write_table(tmp_path / "bad.fits", columns, **{"ORDERING": "RING", **header})
    with pytest.raises(ms.InputError, match=f"bad.fits: .*{cause}"):
        ms.load_healpix(path)


@pytest.mark.parametrize("name", ["map.fits", "map.fits.gz"])
@pytest.mark.parametrize("share", [0, 0.01, 0.2, 0.6])
def test_a_file_that_is_cut_short_is_refused(tmp_path, maps, share, name):
    healpy.write_map(path := tmp_path / name, maps[0], dtype=np.float32)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ms.InputError, match=name) as caught:
        ms.load_healpix(path)
    assert "\n" not in str(caught.value)


def test_the_wavelets_command_takes_a_nested_map_with_gaps(tmp_path, maps):
    kept = ms.Sphere(16).points[:, 2] < 0.8
    marked = healpy.reorder(np.where(kept, maps[0], healpy.UNSEEN), r2n=True)
    healpy.write_map(tmp_path / "map.fits", marked, nest=True, dtype=np.float64)
    assert not main(["wavelets", str(tmp_path / "map.fits"), "-o", str(tmp_path / "bands.npy")])
    expected = ms.Wavelets()(ms.Sphere(16, mask=kept).laplacian(), maps[0])
    in_ring_order = np.load(tmp_path / "bands.npy")[:, healpy.ring2nest(16, np.arange(N)), 0]
    assert_allclose(in_ring_order, expected, atol=1e-4)
