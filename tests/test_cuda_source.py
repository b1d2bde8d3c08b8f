import ctypes
import os
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import pytest

import cismo.engine
from cismo.engine.device import COMPILE_OPTIONS, cuda_source

ENGINE = Path(cismo.engine.__file__).parent


@pytest.fixture(scope="module")
def nvrtc():
    try:
        files = distribution("nvidia-cuda-nvrtc").files
    except PackageNotFoundError:
        if os.environ.get("CI"):
            raise
        pytest.skip("nvidia-cuda-nvrtc is not installed")
    libraries = {
        file.name.split(".")[0]: str(file.locate()) for file in files if ".so." in file.name and ".alt" not in file.name
    }
    ctypes.CDLL(libraries["libnvrtc-builtins"], ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(libraries["libnvrtc"])


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", sorted(str(path.relative_to(ENGINE)) for path in ENGINE.rglob("*.cu")))
def test_compiles_with_nvrtc_without_a_warning(nvrtc, file, architecture):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), cuda_source(file).encode(), file.encode(), 0, None, None)
    options = [option.encode() for option in (*COMPILE_OPTIONS, f"-arch={architecture}")]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.value.decode()) == (0, "")


def test_launch_checks_its_arguments(gpu):
    def launch(shells, n_words=16):
        gpu.launch("oligomers/background.cu", "spread_counts", (1,), shells, 2, n_words, 4)

    right = gpu.xp.zeros(64, np.int32)
    launch(right)
    for wrong in (np.zeros(64, np.int32), gpu.xp.zeros(64, np.float32), right[::2]):
        with pytest.raises(TypeError, match="shells must be a contiguous int32"):
            launch(wrong)
    with pytest.raises(OverflowError):
        launch(right, np.int64(2**40))
