"""The calls that CuPy makes of CUDA, under CuPy's names for them. All work is done before a call returns."""

import ctypes
import os
import sys
import threading
from ctypes import c_char_p, c_uint, c_uint64, c_void_p
from functools import partial
from pathlib import Path

from cupy_backends.cuda import libs
from cupy_backends.cuda.api import driver as driver_api
from cupy_backends.cuda.api import runtime as runtime_api

from tests.support.softgpu import bridge, controls, sorting
from tests.support.softgpu.build import shared_library
from tests.support.softgpu.controls import ARCHITECTURE, DEVICES, FAILURE, LARGEST_ALLOCATION, record
from tests.support.softgpu.translate import translate

NAME = b"Software GPU"
MEMORY, MOST_DEVICES = 8 << 30, 8
# By their numbers in cudaDeviceAttr, as on an H100.
ATTRIBUTES = {
    1: 1024,  # threads per block
    8: 48 << 10,  # shared memory per block
    10: 32,  # threads per warp
    16: 132,  # multiprocessors
    75: 9,  # compute capability, major
    76: 0,  # and minor
    97: 227 << 10,  # shared memory per block, on request
}
MOST_DYNAMIC_SHARED = 8  # in CUfunction_attribute
INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_DEVICE, NOT_FOUND, ILLEGAL_ADDRESS = 1, 2, 100, 101, 500, 700
UPLOAD, DOWNLOAD = 1, 2  # in cudaMemcpyKind

# CuPy's error classes ask this library for their words. Having its name, it takes the place of the real one.
_error_words = ctypes.CDLL(shared_library('#include "error_words.cc"', "-Wl,-soname,libcuda.so.1"))
_machine = ctypes.CDLL(shared_library('#include "memory.cc"\n#include "scheduler.cc"', "-O2"), ctypes.RTLD_GLOBAL)
_machine.softgpu_allocate.argtypes = _machine.softgpu_free.argtypes = [c_uint64]
_machine.softgpu_allocate.restype = _machine.softgpu_bytes_in_use.restype = c_uint64
_machine.softgpu_host_address.argtypes = [c_uint64, c_uint64]
_machine.softgpu_host_address.restype = c_void_p
_machine.softgpu_launch.argtypes = [c_void_p, c_uint * 3, c_uint * 3, c_uint, c_uint, c_void_p]
_machine.softgpu_launch.restype = c_char_p

_thread = threading.local()  # its current device
_pinned_buffers = {}  # by address
_modules = {}  # by handle
_kernel_names = {}  # by handle
_shared_limits = {}  # by kernel, where it has asked for more


def _fault(error, message):
    """Recorded as well as raised, since the product may rightly recover from a failed GPU."""
    record("fault", message)
    error.args = (f"{error}: {message}",)
    return error


def host_address(address, size):
    """Where device memory really is. Device addresses mean nothing to the host."""
    found = _machine.softgpu_host_address(address, size)
    if found is None:
        raise _fault(runtime_api.CUDARuntimeError(INVALID_VALUE), f"{size} bytes at {address:#x} are out of bounds")
    return found


def visible_devices():
    """Their names. Like a driver before R570, it shows a process only the first of several MIG slices."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return [str(number) for number in range(int(os.environ.get(DEVICES, 1)))]
    return [name for name in listed.split(",") if name][: 1 if "MIG-" in listed else None]


def device_count():
    if not visible_devices():
        raise runtime_api.CUDARuntimeError(NO_DEVICE)
    return len(visible_devices())


def current_device():
    return getattr(_thread, "device", 0)


def current_name():
    return "".join(visible_devices()[current_device() : current_device() + 1])


def set_device(number):
    if not 0 <= number < device_count():
        raise runtime_api.CUDARuntimeError(INVALID_DEVICE)
    _thread.device = number


def device_properties(device):
    return {
        "name": NAME,
        "major": ATTRIBUTES[75],
        "minor": ATTRIBUTES[76],
        "warpSize": ATTRIBUTES[10],
        "multiProcessorCount": ATTRIBUTES[16],
        "totalGlobalMem": MEMORY,
    }


def memory_info():
    held = controls.memory_held() if controls.CARD in os.environ else {}
    held[os.getpid()], total = _machine.softgpu_bytes_in_use(), int(os.environ.get(controls.MEMORY, MEMORY))
    return max(total - sum(held.values()), 0), total


def allocate(size):
    device_count()
    if size > min(memory_info()[0], int(os.environ.get(LARGEST_ALLOCATION, MEMORY))):
        raise runtime_api.CUDARuntimeError(OUT_OF_MEMORY)
    record("allocation", size)
    if controls.CARD in os.environ:
        with Path(os.environ[controls.CARD], str(os.getpid())).open("a") as note:
            note.truncate(max(note.tell(), _machine.softgpu_bytes_in_use() + size))  # a size is never half written
    return _machine.softgpu_allocate(size)


def allocate_pinned(size, flags):
    buffer = ctypes.create_string_buffer(size)
    _pinned_buffers[ctypes.addressof(buffer)] = buffer
    return ctypes.addressof(buffer)


def copy(target, source, size, kind, stream=0):
    record({UPLOAD: "upload", DOWNLOAD: "blocking read"}.get(kind, "device copy"), size)
    target = target if kind == DOWNLOAD else host_address(target, size)
    source = source if kind == UPLOAD else host_address(source, size)
    ctypes.memmove(target, source, size)


def fill(address, value, size, stream=0):
    ctypes.memset(host_address(address, size), value, size)


def load_module(ptx):
    try:
        source = translate(ptx.rstrip(b"\0").decode())
    except NotImplementedError as error:
        record("fault", error)
        raise
    module = ctypes.CDLL(shared_library(source, "-O1", "-w"))
    _modules[module._handle] = module
    return module._handle


def find_kernel(module, name):
    if not hasattr(_modules[module], f"kernel_{name}"):
        raise driver_api.CUDADriverError(NOT_FOUND)
    kernel = ctypes.cast(_modules[module][f"kernel_{name}"], c_void_p).value
    _kernel_names[kernel] = name
    return kernel


def find_variable(module, name):
    return c_uint64.in_dll(_modules[module], f"variable_{name}").value


def set_kernel_attribute(kernel, attribute, value):
    if attribute != MOST_DYNAMIC_SHARED or value > ATTRIBUTES[97]:
        raise driver_api.CUDADriverError(INVALID_VALUE)
    _shared_limits[kernel] = value


def launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared, stream, arguments, extra):
    name = _kernel_names[kernel]
    record("launch", name)
    if DEVICES in os.environ:
        record("device", current_name())
    grid, block = (c_uint * 3)(grid_x, grid_y, grid_z), (c_uint * 3)(block_x, block_y, block_z)
    fault = _machine.softgpu_launch(kernel, grid, block, dynamic_shared, _shared_limits.get(kernel, 0), arguments)
    if fault:
        raise _fault(driver_api.CUDADriverError(ILLEGAL_ADDRESS), f"{name}: {fault.decode()}")


def nothing(*arguments):
    return None


RUNTIME_CALLS = {
    "_ensure_context": nothing,
    "deviceCanAccessPeer": lambda device, peer: 0,
    "deviceGetAttribute": lambda attribute, device: ATTRIBUTES.get(attribute, 0),
    "deviceSynchronize": nothing,
    "driverGetVersion": lambda: 13000,
    "eventCreate": lambda: 1,
    "eventCreateWithFlags": lambda flags: 1,
    "eventQuery": lambda event: 0,
    "eventRecord": nothing,
    "eventSynchronize": nothing,
    "getDevice": current_device,
    "getDeviceCount": device_count,
    "getDeviceProperties": device_properties,
    "hostAlloc": allocate_pinned,
    "malloc": allocate,
    "memGetInfo": memory_info,
    "memcpy": copy,
    "memcpyAsync": copy,
    "memset": fill,
    "memsetAsync": fill,
    "pointerGetMemoryType": lambda address: 0,
    "setDevice": set_device,
    "streamIsCapturing": lambda stream: 0,
    "streamSynchronize": nothing,
}
DRIVER_CALLS = {
    "funcSetAttribute": set_kernel_attribute,
    "launchKernel": launch,
    "moduleGetFunction": find_kernel,
    "moduleGetGlobal": find_variable,
    "moduleLoadData": load_module,
}
# These never fail, and use no globals, because they are still called while the interpreter is being taken down.
RUNTIME_CLEANUP = {"eventDestroy": nothing, "free": _machine.softgpu_free, "freeHost": _pinned_buffers.pop}
DRIVER_CLEANUP = {"moduleUnload": nothing}


def _fallible(calls, error_class):
    def call(name, *arguments):
        failing, _, status = os.environ.get(FAILURE, "").partition("=")
        if failing == name or (failing.startswith(f"{name}@") and failing == f"{name}@{current_name()}"):
            raise error_class(int(status))
        return calls[name](*arguments)

    return {name: partial(call, name) for name in calls}


def _allocate_without_pool(size):
    """CuPy's pool would hide an overrun from one array into the next. This fails as the pool does."""
    memory = sys.modules["cupy"].cuda.memory
    try:
        return memory.MemoryPointer(memory.Memory(size), 0)
    except runtime_api.CUDARuntimeError as error:
        if error.status != OUT_OF_MEMORY:
            raise
    raise memory.OutOfMemoryError(size, _machine.softgpu_bytes_in_use(), 0)


def _ask_for_ptx(arch=None):
    """CuPy would ask NVRTC for machine code. The answer is part of the key in CuPy's cache, so the two never mix."""
    return f"-arch=compute_{os.environ.get(ARCHITECTURE, 90)}", "ptx"


class _NoCublas:
    """CuPy imports cuBLAS for any product of matrices, but has a kernel of its own for two integer ones."""

    def __getattr__(self, name):
        raise NotImplementedError(f"The software GPU has no cuBLAS for {name}: multiply 2-D integer matrices.")


def install():
    calls = _fallible(RUNTIME_CALLS, runtime_api.CUDARuntimeError) | RUNTIME_CLEANUP
    # CuPy's compiled code sizes its lists once, while the number of devices changes from test to test.
    bridge.reroute(runtime_api, calls | {"getDeviceCount": lambda: calls["getDeviceCount"]() and MOST_DEVICES})
    runtime_api.getDeviceCount = calls["getDeviceCount"]
    bridge.reroute(driver_api, _fallible(DRIVER_CALLS, driver_api.CUDADriverError) | DRIVER_CLEANUP)
    import cupy

    cupy.cuda.compiler._get_arch_for_options_for_nvrtc = _ask_for_ptx
    cupy.cuda.set_allocator(_allocate_without_pool)
    # CUB and Thrust come as machine code. CuPy has kernels of its own for all that CUB does.
    cupy._core.set_routine_accelerators([])
    cupy._core.set_reduction_accelerators([])
    libs.cublas = _NoCublas()
    sorting.replace_thrust(cupy.cuda.thrust, host_address)
