"""Descriptions and images, against the command's."""

import json
import subprocess

import numpy as np
import tilesink as ts
from support import BUILD, Case, Foreign, Versioned, add, ints, planned


class Images(Case):
    def test_every_attribute_kind_gives_the_bytes_that_the_command_builds(self):
        attrs = {
            "int": (np.int64(-7), -7),
            "float": (0.5, 0.5),
            "bool": (np.bool_(True), True),
            "string": ("zwölf", "zwölf"),
            "dtype": (ts.DType("bfloat16"), "bf16"),
            "tensor": (ints(4, 5), {"dtype": "int32", "shape": [2], "value": [4, 5]}),
            "list_int": ([], []),
            "list_float": ((1, 2.5), [1, 2.5]),
            "list_bool": ([True, False], [True, False]),
            "list_string": (["a", ""], ["a", ""]),
            "list_dtype": ([ts.DType(np.int8)], ["int8"]),
            "list_list_int": ([[1, 2], []], [[1, 2], []]),
            "list_list_float": ([[1], [0.25]], [[1], [0.25]]),
        }
        inputs = {
            "constant": Foreign(ints(1, 2, 3)),
            "absent": None,
            "dynamic": [np.float64(1.5), ts.Refreshed(np.zeros(2, bool))],
            "tiled": ts.Tensor(1, (2, 16), address=4096, format=29, origin_shape=(32,)),
        }
        node = ts.Node(
            "Custom",
            inputs,
            {"y": np.zeros((2, 2), np.uint8)},
            {kind: values[0] for kind, values in attrs.items()},
            platform={"cube_cores": 7},
            deterministic=True,
            tiling_capacity=256,
        )
        dynamic = [
            {"dtype": "double", "shape": [], "value": 1.5},
            {"dtype": "bool", "shape": [2], "refresh": True},
        ]
        case = {
            "op": "Custom",
            "inputs": [
                {"dtype": "int32", "shape": [3], "value": [1, 2, 3]},
                {"tensors": []},
                {"tensors": dynamic},
                dict(dtype=1, shape=[2, 16], address=4096, format="FRACTAL_NZ", origin_shape=[32]),
            ],
            "outputs": [{"dtype": "uint8", "shape": [2, 2]}],
            "attrs": [{"name": k, "type": k, "value": values[1]} for k, values in attrs.items()],
            "platform": {"cube_cores": 7},
            "deterministic": 1,
            "tiling_capacity": 256,
        }
        (self.folder / "case.json").write_text(json.dumps(case))
        command = [
            BUILD / "tilesink",
            "build",
            self.folder / "case.json",
            "-o",
            self.folder / "image",
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        self.assertEqual(ts.build(node), ts.Image.load(self.folder / "image"))

    def test_rebased_and_stored_images_equal_a_fresh_build(self):
        for nodes in planned(), [planned(name="a"), planned(name="b")]:
            image = ts.build(nodes, 0x8000)
            self.assertEqual(ts.build(nodes).rebase(0x8000), image)
            image.save(self.folder / "image")
            self.assertEqual(ts.Image.load(self.folder / "image"), image)
        self.assertEqual((image.base, image.table_words), (0x8000, 2))
        error = self.refused("missing", ts.Image.load, self.folder / "missing")
        self.assertEqual(error.status, ts.Status.IO)

    def test_check_finds_a_pointer_that_was_not_rebased(self):
        data = bytearray(ts.build(planned()).data)
        self.assertEqual(ts.check(data), [])
        context = 48  # The first field after the preamble.
        data[context + 5] = 0x7F
        error = self.refused("context", ts.check, data)
        self.assertEqual(error.findings[0].offset, context)
        self.refused("", ts.Image, b"")

    def test_attributes_go_by_name(self):
        self.assertEqual(
            ts.build(planned(attrs={"scale": 1})),
            ts.build(planned(attrs={"scale": 1.0, "piece_cost": 2, "block_tokens": 128})),
        )

    def test_keywords_reach_the_image(self):
        self.assertIn(b"flat\0bytes", ts.build(planned(compile_info=b"flat\0bytes")).data)
        self.assertNotEqual(
            ts.build(planned(platform={"ai_cores": 3, "cube_cores": 7})),
            ts.build(planned(platform={"cube_cores": 7})),
        )
        model = ts.Device().load(planned(workspace_capacity=4096))
        self.assertEqual(model.locate().workspace.nbytes, 4096)

    def test_bad_descriptions_are_refused_by_name(self):
        x = ts.Tensor("float32", (4,))
        for part, node in {
            "block": planned(attrs={"block": 1}),
            "attribute piece_cost: 1.5 is no int": planned(attrs={"piece_cost": 1.5}),
            "outside a signed 64-bit": planned(attrs={"piece_cost": 2**64 + 2}),
            "no input 'x3'": ts.Node("Add", {"x3": x}),
            "'a' is no int": ts.Node("Op", attrs={"mixed": [1, "a"]}),
            "without NUL": ts.Node("Add\0"),
            "Ascend0": planned(platform="Ascend0"),
            "has no 'cores'": planned(platform={"cores": 1}),
            "compile_json, not both": ts.Node("Op", compile_info=b"flat", compile_json="{}"),
            "32-bit floats": planned(attrs={"scale": 10**400}),
            "input x2: dtype 'float17'": add(x, ts.Tensor("float17", (4,)), x),
            "not an integer": add(x, ts.Tensor("float32", (4.5,)), x),
            "address is -1": add(x, ts.Tensor("float32", (4,), address=-1), x),
            "'>f'": add(x, np.zeros(4, ">f4"), x),
            "has no __dlpack__": add(x, "text", x),
            "cannot have strides": add(x, np.zeros(8, np.float32)[::2], x),
            "version is 2": planned(Versioned(ints(1, 2), major=2)),
            "padded": planned(Versioned(ints(1, 2), flags=4)),
        }.items():
            with self.subTest(part):
                self.refused(part, ts.build, node)

    def test_named_extents_give_a_bundle_with_a_word_for_each(self):
        rows = ts.Extent("rows", 8)
        x = ts.Tensor("float32", (2 * rows + 3, ts.Extent("width", 5)))
        self.assertEqual(str(x.shape[0]), "rows*2+3")
        self.assertEqual(ts.build(add(x, ts.Refreshed(x), x)).table_words, 3)

    def test_statuses_are_those_of_the_header(self):
        header = (BUILD / "include/tilesink/shared/status.h").read_text()
        for status in ts.Status:
            self.assertIn(f"TSINK_ERR_{status.name} = {status.value}", header)
