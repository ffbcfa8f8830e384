"""The kernels are compiled for the processor that they run on, so others are tested by force."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

KERNEL_TESTS = Path(__file__).with_name("test_kernels.py")
SHOW_ASSEMBLY = """
import sys
import llvmlite.binding as llvm
from embeddings.trainers import make_trainer
from embeddings.trainers.kernels import glove, ppmi, skipgram
from tests.support import MemoryPairs

for model in ("word2vec", "glove", "svd"):
    make_trainer(model, "native", dim=2).fit(MemoryPairs(["red", "fox"], {(0, 1): 1}))
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple(sys.argv[1]).create_target_machine()
for kernel in (skipgram._train_runs, glove._train_runs, ppmi.add_product):
    module = llvm.parse_assembly(kernel.inspect_llvm(kernel.signatures[0]))
    module.triple, module.data_layout = sys.argv[1], str(machine.target_data)
    print(machine.emit_assembly(module), "NEXT KERNEL")
"""


def run_python(arguments, cache, processor, features=""):
    forced = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    settings = os.environ | forced | {"NUMBA_CACHE_DIR": str(cache)}
    root = Path(__file__).parents[2]
    command = [sys.executable, *arguments]
    finished = subprocess.run(command, cwd=root, env=settings, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("processor", ["haswell", "generic"])  # AVX2, and SSE2
def test_the_kernels_are_right_with_narrower_vectors(processor, tmp_path):
    output = run_python(["-m", "pytest", str(KERNEL_TESTS), "-k", "kernel_is"], tmp_path, processor)
    assert " passed" in output


def test_the_kernels_compile_to_vector_instructions_for_arm(tmp_path):
    output = run_python(["-c", SHOW_ASSEMBLY, "aarch64-linux-gnu"], tmp_path, "generic")
    kernels = output.split("NEXT KERNEL")[:-1]
    assert len(kernels) == 3
    for assembly in kernels:
        assert "fmla\tv" in assembly  # NEON's multiply and add
        assert "prfm" in assembly  # a prefetch
