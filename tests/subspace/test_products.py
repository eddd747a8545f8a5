import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spkv.subspace import rounded
from spkv.subspace.totals import Total

in_16_bits = pytest.mark.skipif(not rounded.pays(256, 64), reason="this CPU multiplies in floats")
SHAPES = [(1, 1, 1), (4, 8, 16), (5, 257, 17), (70, 600, 1300)]


def factors(rows, depth, columns):
    """Rows and columns of very different sizes, some of them zero."""
    rng = np.random.default_rng(0)
    left = rng.normal(size=(rows, depth)) * 10 ** rng.uniform(-5, 5, (rows, 1))
    right = rng.normal(size=(depth, columns)) * 10 ** rng.uniform(-5, 5, columns)
    left[2::9], right[:, 3::7] = 0, 0
    scale = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=0))
    return left.astype(np.float32), right.astype(np.float32), scale


@in_16_bits
@pytest.mark.parametrize("shape", SHAPES)
def test_a_rounded_product_is_close_for_rows_and_columns_of_any_size(shape):
    left, right, scale = factors(*shape)
    matrix = rounded.RoundedMatrix(len(right), lambda rows: right[rows])
    matrix.product(left + 1)  # whose memory the next one gets
    found = matrix.product(left)
    assert (abs(found[:, : shape[2]] - left.astype(float) @ right) <= 5e-5 * scale).all()
    assert not found[:, shape[2] :].any()


@in_16_bits
def test_parallel_vectors_do_not_overflow():
    for vector in np.ones(256, np.float32), -np.eye(256, dtype=np.float32)[3]:
        columns = np.column_stack([vector, -vector])
        found = rounded.RoundedMatrix(256, lambda rows, c=columns: c[rows]).product(vector[None])
        assert_allclose(found[0, :2], vector @ columns, rtol=1e-3)


@in_16_bits
def test_the_noise_is_as_large_as_it_is_said_to_be():
    left, right, scale = factors(70, 600, 1300)
    matrix = rounded.RoundedMatrix(600, lambda rows: right[rows])
    errors = matrix.product(left)[:, :1300] - left.astype(float) @ right
    noise = matrix.noise(left, np.arange(1300))
    assert (errors[scale > 0] / noise[scale > 0]).std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share_in_floats", [1, pytest.param(0.4, marks=in_16_bits)])
def test_a_total_adds_up_batches_with_each_row_and_column_in_its_own_precision(
    shape, share_in_floats
):
    left, right, scale = factors(*shape)
    rows, columns = (np.random.default_rng(1).random(n) < share_in_floats for n in scale.shape)
    total = Total(shape[0], shape[2])
    for batch in np.array_split(np.arange(shape[1]), 2):
        total.add(left.T[batch], right[batch], rows, columns)
    allowed = np.where(rows[:, None] | columns, 3e-7, 5e-5) * scale
    assert (abs(total.value - left.astype(float) @ right) <= allowed).all()


@in_16_bits
def test_a_block_of_a_wider_array_is_read_in_place():
    _, right, _ = factors(1, 9, 100)
    block = right[1:8, 5:42]
    for found, expected in zip(*map(rounded.Columns.of, (block, block.copy())), strict=True):
        assert_array_equal(found.view(np.int32), expected.view(np.int32))
    with pytest.raises(ValueError, match="contiguous"):
        rounded.Columns.of(right.T)
