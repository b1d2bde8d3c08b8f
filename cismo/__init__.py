"""Find the DNA motifs, and the combinations of them, that regulate a set of genes."""

from typing import TYPE_CHECKING, Any

from cismo.errors import CismoError as CismoError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from cismo.api.batch import Batch as Batch
    from cismo.api.batch import batch as batch
    from cismo.api.build import build as build
    from cismo.api.convert import convert as convert
    from cismo.api.demo import demo as demo
    from cismo.api.enrich import Enrichment as Enrichment
    from cismo.api.enrich import enrich as enrich
    from cismo.api.evaluate import Evaluation as Evaluation
    from cismo.api.evaluate import evaluate as evaluate
    from cismo.api.inputs import load as load
    from cismo.api.module_result import ModuleResult as ModuleResult
    from cismo.api.modules import modules as modules
    from cismo.api.motif_result import MotifResult as MotifResult
    from cismo.api.motifs import motifs as motifs
    from cismo.api.predict import Prediction as Prediction
    from cismo.api.predict import predict as predict
    from cismo.api.run import run as run
    from cismo.api.scan import ScanResult as ScanResult
    from cismo.api.scan import scan as scan
    from cismo.api.simulate import simulate as simulate
    from cismo.api.store import background as background
    from cismo.api.store import export as export
    from cismo.api.store import info as info

# Loaded on first use, so that `cismo --help` need not wait for numba, zarr and dask.
_MODULES = {
    "Evaluation": "evaluate",
    "MotifResult": "motif_result",
    "background": "store",
    "build": "build",
    "demo": "demo",
    "evaluate": "evaluate",
    "export": "store",
    "info": "store",
    "load": "inputs",
    "motifs": "motifs",
    "simulate": "simulate",
    "convert": "convert",
    "enrich": "enrich",
    "Enrichment": "enrich",
    "run": "run",
    "batch": "batch",
    "Batch": "batch",
    "scan": "scan",
    "ScanResult": "scan",
    "modules": "modules",
    "ModuleResult": "module_result",
    "predict": "predict",
    "Prediction": "predict",
}

if not TYPE_CHECKING:
    __all__ = ["CismoError", *_MODULES]

    def __getattr__(name: str) -> Any:
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module 'cismo' has no attribute {name!r}")
        return getattr(import_module(f"cismo.api.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
