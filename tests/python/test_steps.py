"""No order of calls gives a wrong result in silence, for any operator, port or device."""

import gc
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import tilesink as ts
from support import PLUGIN, Case, add, attention, floats, ints, mean_token


def cases(seed):
    """For each operator: a node, its output by NumPy, and the inputs that it tiles by."""
    random = np.random.default_rng(seed)

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    def attend(query, key, value, kv_lengths, block_table, query_starts=None):
        key, value = (cache[block_table].reshape(2, -1, 1, 4) for cache in (key, value))
        if query_starts is None:
            return attention(query, key, value, kv_lengths)
        owners = np.repeat([0, 1], np.diff(query_starts))
        seen = kv_lengths[owners] - query_starts[owners + 1] + 1 + np.arange(len(query))
        return attention(query, key[owners], value[owners], seen)

    def matmul(x, weight, group_list):
        return np.einsum("mk,mkn->mn", x, weight[np.searchsorted(group_list, range(4), "right")])

    def split(x, split):
        return np.concatenate([part.ravel() for part in np.split(x, split[:1], 1)]).reshape(x.shape)

    def route(topk_ids):
        return np.bincount(topk_ids.ravel(), minlength=3).cumsum()

    cut, table = 1 + seed % 3, np.roll(ints(0, 1, 2, 3), seed).reshape(2, 2)
    paged = dict(
        key=normal(4, 4, 1, 4),
        value=normal(4, 4, 1, 4),
        kv_lengths=ints(3 + cut, 8),
        block_table=table,
    )
    small = {"block_tokens": 2}
    experts = dict(x=normal(4, 3), weight=normal(2, 3, 3), group_list=np.array([cut, 4]))
    for op, inputs, port, attrs, reference, by_value in (
        ("Add", dict(x1=normal(5), x2=normal(5)), "y", {}, lambda x1, x2: x1 + x2, ()),
        (
            "DecodeAttention",
            dict(paged, query=normal(2, 2, 4)),
            "out",
            small,
            attend,
            ["kv_lengths"],
        ),
        (
            "Attention",
            dict(paged, query=normal(4, 2, 4), query_starts=ints(0, cut, 4)),
            "out",
            small,
            attend,
            ["kv_lengths", "query_starts"],
        ),
        ("GroupedMatmul", experts, "y", {}, matmul, ["group_list"]),
        (
            "SplitToSequence",
            dict(x=normal(2, 4), split=ints(cut, 4 - cut)),
            "pieces",
            {"axis": 1},
            split,
            ["split"],
        ),
        (
            "MoeRouting",
            dict(topk_ids=ints(0, 0, seed % 3, 2).reshape(2, 2)),
            "group_list",
            {"experts": 3},
            route,
            (),
        ),
    ):
        inputs = {name: array.copy() for name, array in inputs.items()}
        out = np.full(reference(**inputs).shape, -7, np.int64 if op == "MoeRouting" else np.float32)
        node = ts.Node(op, inputs, {port: out}, attrs)
        if op == "MoeRouting":
            rows = {"row_pairs": ints(0, 0, 0, 0), "pair_rows": np.zeros((2, 2), np.int32)}
            node = replace(node, outputs={port: out, **rows})
        yield node, reference, by_value


def output(node):
    return next(iter(node.outputs.items()))


def refreshed(node):
    inputs, outputs = (
        {name: ts.Refreshed(array) for name, array in ports.items()}
        for ports in (node.inputs, node.outputs)
    )
    return replace(node, inputs=inputs, outputs=outputs)


def finish(model):
    model.compute()
    model.wait()


class EveryPort(Case):
    def each(self):
        for device in self.every_device():
            for (node, reference, by_value), (other, *_) in zip(cases(0), cases(1)):
                yield device, node, other.inputs, reference, by_value

    def change_each_input_after_the_tiling(self, change):
        for device, node, other, reference, by_value in self.each():
            (port, out), now = output(node), {k: v.copy() for k, v in node.inputs.items()}
            model = device.load(refreshed(node))
            model.tile()
            for name in node.inputs:
                with self.subTest(f"{device.name} {node.op} {name}"):
                    now[name], out = other[name].copy(), np.full_like(out, -7)
                    change(model, name, node.inputs[name], other[name])
                    model.refresh(**{port: out})
                    if name in by_value:
                        self.assertEqual(self.refused(name, finish, model).port, name)
                        self.same(out, -7)
                        model.tile()
                    finish(model)
                    self.same(out, reference(**now))

    def test_kernels_see_the_latest_refresh_or_refuse_a_stale_plan(self):
        def change(model, name, old, new):
            model.refresh(**{name: new.copy()})
            old[...] = 99

        self.change_each_input_after_the_tiling(change)

    def test_an_array_changed_after_it_was_given_is_seen_or_refused(self):
        self.change_each_input_after_the_tiling(lambda model, name, old, new: np.copyto(old, new))

    def test_two_instances_share_an_array_or_part_of_it(self):
        for device, node, _, reference, _ in self.each():
            if (out := output(node)[1]).dtype != np.float32:
                continue
            for part in out, out[1:]:
                out[...], y = -7, np.zeros_like(part)
                for model in device.load(node), device.load(add(part, part, y)):
                    model.tile()
                    model.compute()
                model.wait()
                self.same(y, 2 * reference(**node.inputs)[-len(part) :])

    def test_a_failed_launch_leaves_the_output_alone(self):
        for device, node, _, reference, by_value in self.each():
            model, out = device.load(node), output(node)[1]
            for name in {*by_value, "block_table", "topk_ids"} & node.inputs.keys():
                with self.subTest(f"{device.name} {node.op} {name}"):
                    values = node.inputs[name].reshape(-1)
                    good, values[-1], out[...] = values[-1], 1000, 5
                    self.assertEqual(self.refused("100", model.run, compute=True).port, name)
                    self.same(out, 5)
                    values[-1] = good
                    model.run(compute=True)
                    self.same(out, reference(**node.inputs))

    def test_an_output_that_is_an_input_is_refused_but_for_add(self):
        for device, node, _, reference, _ in self.each():
            (port, out), wanted = output(node), reference(**node.inputs)
            for name, array in node.inputs.items():
                if (array.shape, array.dtype) != (out.shape, out.dtype):
                    continue
                before, in_place = array.copy(), replace(node, outputs={port: array})
                if node.op == "Add":
                    device.load(in_place).run(compute=True)
                    self.same(array, wanted)
                    array[...] = before
                else:
                    self.refused(name, lambda d=device, n=in_place: d.load(n).run(compute=True))
                    self.same(array, before)


class Sequences(Case):
    def test_a_node_tiles_by_what_an_earlier_one_writes(self):
        for device in self.devices():
            for advanced in ints(4), device.upload(ints(4)):
                out = np.zeros((1, 1, 1), np.float32)
                advance = ts.Node("Advance", {"lengths": ints(40)}, {"next": advanced})
                model, waits = (
                    device.load([advance, mean_token(advanced, out)]),
                    device.stats["waits"],
                )
                model.tile()
                finish(model)
                self.same(out, 20)
                self.assertEqual(device.stats["waits"], waits + 1)

    def test_a_wait_reports_the_failure_of_what_fed_it(self):
        for device in self.devices():
            out = np.zeros((1, 1, 1), np.float32)
            first, second = (
                device.load(mean_token(ints(65), out)),
                device.load(add(out, out, out + 0)),
            )
            first.tile()
            first.compute()
            self.assertEqual(self.refused("65", second.run, compute=True).op, "DecodeAttention")
            device.wait()

    def test_closing_fills_the_outputs_or_raises(self):
        for name in "cpu", "host":
            for owner in 0, 1:
                device, out = ts.Device(name), np.zeros((1, 1, 1), np.float32)
                good, bad = (device.load(mean_token(ints(length), out)) for length in (41, 65))
                with (device, good)[owner]:
                    good.tile()
                    good.compute()
                self.same(out, 20)
            bad.tile()
            bad.compute()
            self.refused("65", device.close)
            self.refused("closed", bad.wait)

    def test_an_output_changed_before_its_wait_is_refused(self):
        x, y = floats(1, 2), floats(0, 0)
        model = ts.Device("cpu").load(add(x, x, y))
        model.tile()
        for call in model.wait, model.compute:
            model.compute()
            y[0] += 9
            self.assertEqual(self.refused("was changed", call).port, "y")
        finish(model)
        self.same(y, [2, 4])

    def test_an_upload_of_an_output_sees_its_compute(self):
        for device in self.devices():
            model = device.load(add(floats(1, 2), floats(1, 2), y := floats(0, 0)))
            model.tile()
            model.compute()
            self.same(device.upload(y[1:]).download(), [4])

    def test_an_attribute_that_is_an_output_sees_its_compute(self):
        for device in self.devices():
            model = device.load(ts.Node("Advance", {"x": ints(6)}, {"y": (key := ints(0))}))
            model.tile()
            model.compute()
            self.assertEqual(device.load(ts.Node("Keyed", attrs={"key": key})).run().tiling_key, 7)

    def test_a_forked_child_cannot_disturb_its_parent(self):
        out = np.zeros((1, 1, 1), np.float32)
        device = self.enter(ts.Device("cpu"))
        model = device.load(mean_token(ts.Refreshed(ints(41)), out))
        model.tile()
        if (child := os.fork()) == 0:
            try:
                self.refused("", model.refresh, kv_lengths=ints(3))
                model.close()
                device.close()
                os._exit(0)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        finish(model)
        self.same(out, 20)

    def test_a_daemon_keeps_its_closed_descriptors_closed(self):
        code = """if True:
            import os, tilesink as ts
            for descriptor in 0, 1, 2: os.close(descriptor)
            device = ts.Device("cpu")
            device.wait()
            os._exit(sum(os.path.exists(f"/proc/self/fd/{n}") for n in range(3)))"""
        self.assertEqual(subprocess.run([sys.executable, "-c", code]).returncode, 0)

    def test_a_caller_that_never_waits_does_not_keep_every_array(self):
        x = np.ones(256, np.float32)
        model = self.enter(ts.Device("cpu")).load(add(x, x, ts.Refreshed(x + 0)))
        model.tile()
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        first = x * 0
        for step in range(4200):
            model.refresh(y=x * 0 if step else first)
            model.compute()
        self.same(first, 2)
        self.assertLess(tracemalloc.get_traced_memory()[0], 2 << 20)


class Waits(Case):
    """Each hangs if it fails: a kernel stands at a gate until the test lets it through."""

    def gated(self, device):
        os.mkfifo(path := self.folder / device.name)
        out = ints(0)
        model = device.load(
            ts.Node("Gate", {"x": ints(1), "path": bytes(path) + b"\0"}, {"y": out})
        )
        model.tile()
        return model, out, lambda: open(path, "w").close()

    def alarm(self, handler):
        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, handler))
        signal.setitimer(signal.ITIMER_REAL, 0.03)

    def test_other_threads_run_during_a_wait(self):
        for device in self.devices():
            model, out, release = self.gated(device)
            threading.Timer(0.03, release).start()
            finish(model)
            self.same(out, 2)

    def test_ctrl_c_ends_a_wait_and_the_next_one_finishes_it(self):
        model, out, release = self.gated(next(self.devices(["cpu"])))
        model.compute()
        with self.assertRaises(KeyboardInterrupt):
            self.alarm(signal.default_int_handler)
            model.wait()
        gc.collect()
        release()
        model.wait()
        self.same(out, 2)

    def test_a_handler_that_returns_leaves_the_wait_alone(self):
        model, out, release = self.gated(next(self.devices(["cpu"])))
        model.compute()

        def handler(*_):
            self.refused("signal handler", model.tile)
            release()

        self.alarm(handler)
        model.wait()
        self.same(out, 2)

    def refused_in_a_handler(self, device, call):
        model, out, release = self.gated(device)
        model.compute()

        def handler(*_):
            self.refused("signal handler", call)
            release()

        self.alarm(handler)
        model.wait()
        self.same(out, 2)
        return model, out, release

    def test_a_compute_that_a_handler_is_refused_changes_no_output(self):
        device, y = next(self.devices(["cpu"])), floats(5)
        self.refused_in_a_handler(device, device.load(add(floats(1), floats(1), y)).compute)
        self.same(y, 5)

    def test_a_close_that_a_handler_is_refused_leaves_the_instances(self):
        device = next(self.devices(["cpu"]))
        model, out, release = self.refused_in_a_handler(device, device.close)
        out[0] = 0
        model.compute()
        threading.Timer(0.03, release).start()
        device.close()
        self.same(out, 2)

    def test_a_timeout_loses_the_device(self):
        with ts.Device(plugins=[PLUGIN], timeout=0.5) as device:
            model, *_ = self.gated(device)
            self.assertEqual(self.refused("", finish, model).status, ts.Status.DEVICE)
