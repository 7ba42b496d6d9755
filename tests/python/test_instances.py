"""Loading, refreshing and launching, against NumPy's arithmetic."""

import ctypes as c
import gc
import os
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tilesink as ts
from support import (
    DEVICES,
    PLUGIN,
    Case,
    Foreign,
    Versioned,
    add,
    attention,
    floats,
    ints,
    mean_token,
    planned,
)


class Calls(Case):
    def test_attention_follows_refreshed_lengths(self):
        random = np.random.default_rng(0)
        query = random.standard_normal((3, 4, 16), np.float32)
        key, value = random.standard_normal((2, 3, 300, 2, 16), np.float32)
        key.flags.writeable = False
        out = np.empty_like(query)
        inputs = dict(
            query=query, key=key, value=Foreign(value), kv_lengths=ts.Refreshed(ints(0, 0, 0))
        )
        node = ts.Node("DecodeAttention", inputs, {"out": out}, {"block_tokens": 16})
        for name in DEVICES:
            with ts.Device(name) as device, device.load(node) as instance:
                for wrap in np.asarray, Foreign, Versioned:
                    lengths = ints(random.integers(300), 0, random.integers(300))
                    instance.refresh(kv_lengths=wrap(lengths))
                    instance.run(compute=True)
                    np.testing.assert_allclose(
                        out, attention(query, key, value, lengths), atol=1e-5
                    )
                self.assertEqual((device.stats["uploads"], device.stats["refresh_bytes"]), (1, 24))

    def test_queued_steps_each_see_their_own_arrays(self):
        zeros = np.zeros(100, np.float32)
        for name in DEVICES:
            device = self.enter(ts.Device(name))
            instance = device.load(add(ts.Refreshed(zeros), zeros + 1, ts.Refreshed(zeros + 0)))
            outputs = np.zeros((50, 100), np.float32)
            for step, output in enumerate(outputs):
                instance.refresh(x1=zeros + step, y=output)
                instance.tile()
                instance.compute()
            instance.wait()
            self.assertEqual(device.stats["waits"], 1)
            np.testing.assert_array_equal(outputs, np.arange(1, 51)[:, None] + zeros)

    def test_a_bundle_passes_one_array_from_node_to_node(self):
        x, middle, y = np.arange(30, dtype=np.float32).reshape(3, 10)
        moving = ts.Refreshed(x, binding="x")
        for name in DEVICES:
            nodes = (
                add(moving, moving, middle, name="a"),
                add(middle, ts.Refreshed(x + 0), y, name="b"),
            )
            instance = ts.Device(name).load(nodes)
            instance.refresh(x=x + 1, **{"b.x2": x * 5})
            instance.run(compute=True)
            np.testing.assert_array_equal(y, 7 * x + 2)
        device = self.enter(ts.Device())
        self.refused("overlaps", device.load, add(x[:5], x[:5], x[2:7]))
        self.refused("two different", device.load, add(moving, ts.Refreshed(y, "x"), middle))
        self.refused("named 'DecodeAttention.kv_lengths'", device.load, [planned(), planned()])

    def test_a_changed_tensor_is_refused_and_changes_nothing(self):
        instance = ts.Device().load(planned(ts.Refreshed(ints(4000, 9))))
        before = instance.run()
        for part, lengths in {
            "shape[0] is 3, but the image has 2": ints(1, 2, 3),
            "DT_INT64": np.array([1, 2], np.int64),
            "strides[0] is -1": ints(1, 2)[::-1],
            "7 is no address": 7,
            "outside an unsigned 64-bit": 2**64,
            "device_type 2": Versioned(ints(1, 2), device_type=2),
        }.items():
            self.refused(part, instance.refresh, kv_lengths=lengths)
        self.refused("tensors: kv_lengths", instance.refresh, kv_lengths=ints(1, 1), key=0)
        self.assertEqual(instance.run(), before)

    def test_views_are_never_read_as_dense_and_outputs_must_be_writable(self):
        x, frozen = np.zeros(4, np.float32), np.frombuffer(bytes(16), np.float32)
        for name in DEVICES:
            device = self.enter(ts.Device(name))
            self.refused("kv_lengths", lambda: device.load(planned(ints(1, 2, 3, 4)[::-2])).run())
            self.refused("read-only", device.load, add(x, x, frozen))
            self.refused("read-only", device.load, add(x, x, Versioned(ints(1), flags=1)))

    def test_a_failed_launch_is_raised_once_with_its_number(self):
        instance = ts.Device().load(planned())
        self.refused("kv_lengths", instance.run)
        for lengths in ints(1, 1), ints(1, -5), ints(128, 0):
            instance.refresh(kv_lengths=lengths)
            instance.tile()
        self.assertEqual(self.refused("launch 3", instance.wait).status, ts.Status.LAUNCH)
        self.assertEqual(instance.read().block_dim, 2)

    def test_closed_things_refuse_calls_and_leave_no_worker(self):
        with ts.Device() as device:
            instance = device.load(planned(ints(1, 1)))
        self.refused("closed", instance.run)
        self.refused("closed", device.load, planned())
        self.refused("tpu", ts.Device, "tpu")
        self.refused("missing.so", ts.Device, plugins=[self.folder / "missing.so"])
        ts.Device().load(planned(ints(1, 1))).run()
        gc.collect()
        self.assertRaises(ChildProcessError, os.waitpid, -1, os.WNOHANG)

    def test_an_instance_can_be_closed_or_dropped_after_its_device(self):
        with ts.Device() as device:
            alive = weakref.ref(lengths := ints(1, 1))
            closed, dropped = device.load(planned(lengths)), device.load(planned(lengths))
        self.refused("closed", closed.compute)
        closed.close()
        del dropped, lengths
        self.assertIsNone(alive())
        self.refused("closed", device.zeros, "int8", [1])
        device.close()

    def test_a_name_in_capitals_is_the_same_device(self):
        device, y = self.enter(ts.Device("HOST")), floats(0)
        model = device.load(add(floats(1), floats(2), y))
        model.tile()
        model.compute()
        self.assertEqual((device.name, y[0]), ("host", 3))

    def test_threads_share_a_device(self):
        device = self.enter(ts.Device())

        def cores(sequences):
            lengths = ints(1, sequences - 1)
            return {device.load(planned(lengths)).run().block_dim for _ in range(20)}

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(cores, [1, 2, 1, 2])), [{2}, {4}, {2}, {4}])


class Layers(Case):
    def test_a_range_a_name_or_a_layer_runs_alone(self):
        x, names = floats(1, 2), ("l0.a", "l0.b", "l1.a", "l1.b", "l10.a")
        for device in self.devices():
            outputs = np.zeros((5, 2), np.float32)
            model = device.load([add(x, x, y, name=name) for name, y in zip(names, outputs)])
            choices = (3, [3]), ("l1", [2, 3]), ("l0.b", [1]), (range(1, 4), [1, 2, 3])
            for nodes, chosen in *choices, (slice(-2, None), [3, 4]):
                outputs[:] = 0
                model.tile(nodes)
                model.compute(nodes)
                model.wait()
                self.assertEqual(list(outputs.any(1).nonzero()[0]), chosen)
            for part, nodes in {"no node 5": 5, "'l2'": "l2", "no run": range(0), "-1": -1}.items():
                self.refused(part, model.compute, nodes)
            self.refused("2 nodes", model.read, "l0")

    def test_extents_and_addresses_go_in_one_copy(self):
        rows = ts.Extent("rows", 6)
        for device in self.devices():
            x, y = device.upload(np.arange(6, dtype=np.float32)), device.zeros("float32", [6])
            moving = ts.Refreshed(ts.Tensor("float32", [rows]), "x")
            model = device.load([add(moving, moving, ts.Tensor.of(y, rows))] * 80)
            before = device.stats
            model.refresh(rows=np.int64(4), x=x[2:])
            counts = [device.stats[key] - before[key] for key in ("copies_in", "waits", "bytes_in")]
            self.assertEqual(counts, [1, 0, 16])
            model.run(compute=True)
            self.same(y.download(), [4, 6, 8, 10, 0, 0])

    def test_an_array_is_never_read_past_its_end_or_with_other_rows(self):
        rows, width = ts.Extent("rows", 4), ts.Extent("width", 3)
        for device in self.devices():
            x, y = (ts.Refreshed(ts.Tensor("float32", (rows, width)), name) for name in "xy")
            model, ones = device.load(add(x, x, y)), np.ones((4, 3), np.float32)
            error = self.refused("rows is 5, outside 0 to 4", model.refresh, rows=5)
            self.assertEqual((error.port, error.found, error.limit), ("rows", 5, 4))
            self.refused("shape[0] is 2, but rows is 4", model.refresh, x=ones[:2])
            self.refused("shape[1] is 3, but width is 2", model.refresh, x=ones, width=2)
            model.refresh(rows=2, x=ones[:2], y=(out := ones * 0))
            model.refresh(rows=3)
            self.refused("x: shape[0] is 2, but rows is 3", model.run, compute=True)
            model.refresh(rows=1)
            model.run(compute=True)
            self.same(out[:, 0], [2, 0, 0, 0])
            model.refresh(width=2)
            self.refused("width is 2", model.run, compute=True)
            fixed = ts.Tensor.of(ones, rows, width)
            self.refused("must be Refreshed", device.load, add(fixed, x, y))
            self.refused(
                "and 4 before", device.load, add(x, ts.Tensor(0, [ts.Extent("rows", 5)]), y)
            )
            self.refused("both", device.load, add(ts.Refreshed(x.tensor, "rows"), x, y))

    def test_reshape(self):
        for device in self.devices():
            fixed, y = floats(10, 20, 30, 40), floats(0, 0, 0, 0)
            model = device.load(add(ts.Refreshed(floats(1, 1, 1, 1)), fixed, y))
            model.run()
            model.reshape(add(ts.Refreshed(floats(1, 2)), fixed[:2], y[:2]))
            self.refused("", lambda m=model: (m.compute(), m.wait()))
            model.run(compute=True)
            self.same(y, [11, 22, 0, 0])
            self.refused(
                "cannot move", model.reshape, add(ts.Refreshed(floats(1, 2)), fixed[2:], y[:2])
            )
            self.refused("keeps", model.reshape, add(ts.Refreshed(y, "z"), fixed, y))
            model.reshape(add(ts.Refreshed(ts.Tensor("float32", [3])), fixed[:3], y[:3]))
            self.refused("x1: shape[0] is 2", model.run, compute=True)
            model.refresh(x1=floats(5, 5, 5))
            model.run(compute=True)
            self.same(y, [15, 25, 35, 0])

    def test_a_reshape_cannot_trade_the_names_of_tensors(self):
        def node(first, last):
            return add(ts.Refreshed(x, first), x, ts.Refreshed(y, last))

        for device in self.devices():
            x, y = floats(1), floats(0)
            model = device.load(node("a", "b"))
            self.refused("in their order: a, b", model.reshape, node("b", "a"))
            model.run(compute=True)
            self.same([x, y], [[1], [2]])


class Kernels(Case):
    def test_the_plan_covers_every_block_once(self):
        for device in self.devices():
            lengths = ts.Refreshed(ints(4000, 129), "n")
            model = device.load([planned(lengths, name=name) for name in "ab"])
            self.refused("", model.plan)
            model.tile()
            plan, covered = model.plan("b"), np.zeros((2, 2, 32), int)
            for b, head, first, end in zip(
                *(plan[k] for k in ("sequence", "head", "first_block", "end_block"))
            ):
                covered[b, head, first:end] += 1
            self.assertTrue((covered == (np.arange(32) < [[[32]], [[2]]])).all())
            self.assertEqual(plan["core"].max() + 1, model.read("b").block_dim)
            self.refused("only plan", model.plan, table="none")
            model.refresh(n=ints(1, 1))
            self.assertEqual(self.refused("kv_lengths", model.plan).port, "kv_lengths")

    def test_an_operator_without_a_listing_says_so(self):
        device = self.enter(ts.Device(plugins=PLUGIN))
        model = device.load(ts.Node("Advance", {"x": ints(1)}, {"y": ints(0)}))
        model.tile()
        self.assertEqual(self.refused("Advance", model.plan).status, ts.Status.NOT_FOUND)

    def test_places_hold_the_plan_and_the_report(self):
        model = ts.Device("host").load(
            [planned(ints(9, 9), name="a"), planned(ints(4000, 9), name="b")]
        )
        model.run()
        result, places = model.read("b"), model.locate("b")
        self.assertEqual(
            c.string_at(places.plan.address, len(result.tiling_data)), result.tiling_data
        )
        self.assertGreaterEqual(places.workspace.nbytes, result.workspace_sizes[0])
        self.assertEqual(c.c_uint64.from_address(places.report.address).value, 1)


class Errors(Case):
    def fields(self, error):
        return (
            error.op,
            error.node,
            error.node_name,
            error.port,
            error.index,
            error.found,
            error.limit,
        )

    def test_a_failed_launch_has_fields(self):
        for device in self.every_device():
            model = device.load([planned(ints(1, 1), name="a"), planned(name="b")])
            for length in 1, 4097:
                model.refresh(**{"b.kv_lengths": ints(1, length)})
                model.tile()
            for call in model.wait, model.read:
                error = pickle.loads(pickle.dumps(self.refused("4097", call)))
                self.assertEqual(
                    self.fields(error), ("DecodeAttention", 1, "b", "kv_lengths", 1, 4097, 4096)
                )
                self.assertEqual((error.step, error.status), (2, ts.Status.LAUNCH))

    def test_a_refused_reshape_has_no_fields_of_an_earlier_refusal(self):
        x, device = ts.Tensor("float32", [2]), self.enter(ts.Device())
        model = device.load(add(x, x, x))
        self.refused("x2", device.load, add(x, floats(1, 2, 3), x))
        error = self.refused("2 nodes", model.reshape, [add(x, x, x)] * 2)
        self.assertEqual(self.fields(error), (None,) * 7)

    def test_a_refused_load_has_fields(self):
        x, device = floats(1, 2), self.enter(ts.Device())
        for capacity in None, 256:
            nodes = [planned(), add(x, floats(1, 2, 3), x, name="b", tiling_capacity=capacity)]
            error = self.refused("node 1: b (Add): input 1 (x2)", device.load, nodes)
            self.assertEqual(self.fields(error), ("Add", 1, "b", "x2", 0, 3, 2))
        error = self.refused("bias", device.load, ts.Node("Add", {"bias": x}))
        self.assertEqual(self.fields(error), ("Add", 0, "Add", "bias", None, None, None))
        out = np.zeros((1, 1, 1), np.float32)
        node = mean_token(ints(1), out)
        error = self.refused(
            "block_tokens",
            device.load,
            ts.Node(node.op, node.inputs, node.outputs, {"block_tokens": 0}),
        )
        self.assertEqual((error.port, error.found, error.limit), ("block_tokens", 0, 1))
