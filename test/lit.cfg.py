"""Configures the lit tests. Run them through the build tree: `lit build/test`."""

import os
import shlex

import lit.formats

config = globals()["config"]  # Supplied by lit.

config.name = "pantile"
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.join(config.pantile_source_dir, "test")
config.suffixes = [".mlir", ".pnt", ".test"]
config.excludes = ["Inputs", "e2e", "python", "unit"]

config.environment["PATH"] = os.pathsep.join(
    [config.pantile_tools_dir, config.llvm_tools_dir, config.environment["PATH"]]
)
config.substitutions.append(
    ("%examples", shlex.quote(os.path.join(config.pantile_source_dir, "examples")))
)
