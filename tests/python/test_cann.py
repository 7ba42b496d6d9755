"""The operators of a CANN package: the stand-in of tests/cann/, which writes what it saw."""

import json
import subprocess

import numpy as np
import tilesink as ts
from support import BUILD, DEVICES, Case

CHIP = """[version]
Short_SoC_version=Small
[SoCInfo]
ai_core_cnt=6
cube_core_cnt=6
vector_core_cnt=10
core_type_list=CubeCore,VectorCore
"""


class Package(Case):
    def devices(self):
        return (self.enter(ts.Device(name, plugins=[BUILD / "cann/cann.so"])) for name in DEVICES)

    def test_the_platform_file_the_json_and_the_core_type_reach_the_operator(self):
        (chip := self.folder / "chip.ini").write_text(CHIP)
        for device in self.devices():
            for cores, options in (
                (6, dict(platform=chip, compile_json='{"n": 1}')),
                (10, dict(platform=str(chip), compile_json={"n": 1}, core_type="vector")),
                (
                    5,
                    dict(
                        platform=chip,
                        compile_json={"n": 1},
                        core_type="mixed",
                        cube_ratio=1,
                        vector_ratio=2,
                    ),
                ),
            ):
                seen = device.load(ts.Node("Probe", **options)).run().tiling_data.decode()
                self.assertIn(f'{{"n": 1}} on Small, cores {cores}/{cores}/10', seen)
            self.refused(
                "ub_size is missing",
                device.load,
                ts.Node("Probe", platform=chip, compile_json='"throw"'),
            )
            self.refused("core_type", device.load, ts.Node("Probe", core_type="cube"))

    def test_ports_go_by_name_and_values_are_refreshed(self):
        x = ts.Tensor("float32", [4])
        inputs = {"bias": np.int64(40), "size": ts.Refreshed(np.int64(1)), "x": x}
        for device in self.devices():
            model = device.load(ts.Node("Slice", inputs, {"pieces": [x, x]}))
            model.refresh(size=np.int64(3))
            result = model.run()
            self.assertEqual((result.tiling_key, result.block_dim), (40, 2))
            self.assertEqual(
                (result.tiling_data, result.workspace_sizes), (b"\xab\0\0", (3 << 20,))
            )

    def test_an_image_is_built_by_a_plugins_declaration_as_the_command_does(self):
        plugin, case, image = BUILD / "cann/cann.so", self.folder / "case.json", self.folder / "out"
        x, size = {"dtype": "float32", "shape": [4]}, {"dtype": "int64", "shape": [], "value": 3}
        case.write_text(json.dumps({"op": "Slice", "inputs": [x, size], "outputs": [x]}))
        command = [BUILD / "tilesink", "build", case, "--plugin", plugin, "-o", image]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        tensor = ts.Tensor(**x)
        node = ts.Node("Slice", {"size": np.int64(3), "x": tensor}, {"pieces": tensor})
        self.assertEqual(ts.build(node, plugins=[plugin]), ts.Image.load(image))
        self.assertNotEqual(ts.build(node), ts.Image.load(image))
        nodes = [node, ts.Node("Slice", node.inputs, node.outputs, {"none": 1})]
        self.refused("node 1: Slice: attribute 0 (none)", ts.build, nodes, plugins=plugin)
        self.refused("missing.so", ts.build, node, plugins=[plugin, self.folder / "missing.so"])

    def test_an_exception_names_its_operator(self):
        for device in self.devices():
            model = device.load(ts.Node("Fail", {"how": np.int64(1)}))
            self.assertEqual(self.refused("too many rows", model.run).op, "Fail")
