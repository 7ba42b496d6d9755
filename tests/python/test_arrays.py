"""Buffers, and arrays by DLPack."""

import array
import gc
import unittest
import weakref

import numpy as np
import tilesink as ts
from support import Case, Foreign, Versioned, add, floats, ints, mean_token, planned

try:
    import torch
except ImportError:
    torch = None


def split(x, y):
    """Cuts the columns of two rows apart, whatever their type."""
    return ts.Node("SplitToSequence", {"x": x}, {"pieces": y}, {"axis": 1})


class Buffers(Case):
    def test_instances_share_a_buffer_and_nothing_crosses(self):
        for device in self.every_device():
            x, rest = device.upload(floats(1, 2)), device.zeros(np.float32, (3000, 2))
            first, second = device.load(add(x, x, rest[0])), device.load(add(rest[0], x, rest[-1]))
            x.upload(array.array("f", [3, 4]))
            before = device.stats
            for model in first, second:
                model.tile()
                model.compute()
            for key in "bytes_in", "bytes_out", "waits":
                self.assertEqual(device.stats[key], before[key])
            self.same(rest.download(), [[6, 8], *[[0, 0]] * 2998, [9, 12]])
            self.same(rest[2998:].download(np.ones((2, 2), np.float32)), [[0, 0], [9, 12]])

    def test_a_buffer_outlives_its_name_while_work_needs_it(self):
        for device in self.devices():
            y = device.zeros("float32", (20, 2))
            model = device.load(add(ts.Refreshed(y[0]), floats(1, 1), ts.Refreshed(y[0])))
            model.tile()
            for step in range(20):
                model.refresh(x1=device.upload(floats(step, 0)), y=y[step])
                model.compute()
            self.same(y.download()[:, 0], np.arange(1, 21))

    def test_a_download_reports_the_compute_that_failed_to_write_it(self):
        for device in self.devices():
            out, mine = device.zeros("float32", (1, 1, 1)), np.full((1, 1, 1), 5, np.float32)
            model = device.load(mean_token(ints(65), out))
            model.tile()
            model.compute()
            self.assertEqual(self.refused("65", out.download, mine).port, "kv_lengths")
            self.same(mine, 5)

    def test_misuse_is_refused(self):
        one, other = self.devices()
        x = one.upload(floats(1, 2))
        self.refused("x1: the buffer is on another device, 'cpu'", other.load, add(x, x, x))
        self.refused("int32 (2,), but the buffer is float32 (2,)", x.upload, ints(1, 2))
        self.refused("contiguous", x.upload, floats(1, 2)[::-1])
        self.refused("read-only", x.download, np.frombuffer(bytes(8), np.float32))
        self.refused("step", x.__getitem__, slice(None, None, -1))
        self.refused("NumPy has no bfloat16", one.zeros("bf16", [2]).download)
        self.refused("size in bytes", one.zeros, "int8", [2**40, 2**40])
        self.refused("-1", one.zeros, "int8", [-1])
        self.assertRaises(IndexError, x.__getitem__, 2)
        one.close()
        self.refused("closed", x.download)


class DLPack(Case):
    def test_narrow_types_have_their_codes_in_dlpack_h(self):
        device = self.enter(ts.Device())
        for dtype, shape, fields in (
            ("bfloat16", (2, 2), dict(code=4, bits=16)),
            ("float8_e4m3fn", (2, 2), dict(code=10, bits=8)),
            ("float8_e5m2", (2, 2), dict(code=12, bits=8)),
            ("float8_e8m0", (2, 2), dict(code=14, bits=8)),
            ("float4_e2m1", (2, 2), dict(code=17, bits=4)),
            ("float4_e2m1", (2, 4), dict(code=17, bits=4, lanes=2)),
        ):
            buffer = device.upload(Versioned(np.zeros((2, 2), np.int32), **fields))
            self.assertEqual((buffer.dtype, buffer.shape), (dtype, shape))

    def test_an_upload_to_a_view_leaves_the_other_half_of_its_last_byte(self):
        def nibbles(count):
            return Versioned(np.zeros(count, np.int32), code=17, bits=4)

        buffer = self.enter(ts.Device()).upload(nibbles(5))
        buffer[2:4].upload(nibbles(2))
        self.refused("ends after 12 bits", buffer[:3].upload, nibbles(3))

    def test_a_tensor_on_another_device_is_refused_by_name(self):
        for device in self.devices():
            model = device.load(planned())
            for place, kind in ("cuda:1", 2), ("npu:1", 12), ("rocm:1", 10):
                lengths = Versioned(ints(1, 2), device_type=kind, device_id=1)
                error = self.refused(
                    f"kv_lengths: the array lies on {place}", model.refresh, kv_lengths=lengths
                )
                self.assertEqual(error.port, "kv_lengths")
                self.refused("input kv_lengths", device.load, planned(lengths))

    def test_host_memory_is_asked_for_with_no_stream(self):
        lengths = Versioned(ints(1, 2))
        ts.Device().load(planned(lengths))
        self.assertEqual(lengths.streams, [None])

    def test_a_copy_is_no_output(self):
        self.refused(
            "read-only", ts.Device().load, add(ints(1), ints(1), Versioned(ints(1), flags=2))
        )

    def test_an_array_lives_as_long_as_a_launch_may_read_it(self):
        for device in self.devices():
            for wrap in np.asarray, Foreign:
                alive = weakref.ref(lengths := ints(128, 0))
                model = device.load(planned(ts.Refreshed(wrap(lengths))))
                del lengths
                gc.collect()
                self.assertEqual(model.run().block_dim, 2)
                self.assertIsNotNone(alive())
                model.refresh(kv_lengths=0)
                model.wait()
                self.assertIsNone(alive())


@unittest.skipUnless(torch, "PyTorch is not installed")
class PyTorch(Case):
    def test_every_type_is_moved_bit_for_bit(self):
        names = "bfloat16 float16 float8_e4m3fn float8_e5m2 float8_e8m0fnu int64 complex64"
        for device in self.devices():
            for dtype in (getattr(torch, name) for name in names.split()):
                bits = torch.randint(256, (2, 3, dtype.itemsize), dtype=torch.uint8)
                x, y = bits.view(dtype)[..., 0], torch.zeros_like(bits).view(dtype)[..., 0]
                model = device.load(split(ts.Refreshed(ts.Tensor(dtype, x.shape)), y))
                for wrap in (lambda tensor: tensor), Foreign:
                    y.view(torch.uint8).zero_()
                    model.refresh(x=wrap(x))
                    model.run(compute=True)
                    self.assertTrue(
                        y.view(torch.uint8).flatten().equal(bits.transpose(0, 1).flatten())
                    )

    def test_float4_pairs_are_two_elements(self):
        x, y = torch.tensor([[[0x21], [0x43]], [[0], [0]]], dtype=torch.uint8)
        pairs = (tensor.view(torch.float4_e2m1fn_x2) for tensor in (x, y))
        ts.Device().load(split(*pairs)).run(compute=True)
        self.assertEqual(y.flatten().tolist(), [0x31, 0x42])

    def test_what_dlpack_would_lose_is_refused(self):
        device, y = self.enter(ts.Device("host")), torch.zeros(1)
        self.refused("resolve_neg", device.load, add(torch.tensor([1j]).conj().imag, y, y))
        for x in torch.zeros(1, device="meta"), y.to_sparse():
            self.refused("x1", device.load, add(x, y, y))

    def test_memory_stays_when_its_tensor_is_given_other_data(self):
        x, y = torch.ones(1 << 20), torch.zeros(1 << 20)
        model = ts.Device("host").load(add(x, x, y))
        x.data = torch.zeros(1)
        model.run(compute=True)
        self.assertEqual(y.sum(), 2 << 20)
