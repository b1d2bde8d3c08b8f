"""The file that `run` reads. Its keys are the commands' options."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from cismo.batches.tasks import Task
from cismo.errors import CismoError
from cismo.io.files import check_keys, convert, read_toml
from cismo.options.activity import ActivityOptions
from cismo.options.analyses import CatalogOptions
from cismo.options.declare import Declaration, Options, listed
from cismo.options.shared import Compute, Saving, SetOptions
from cismo.options.stores import BackgroundOptions, BuildOptions
from cismo.questions.steps import STEPS

Keys = Mapping[str, Declaration]
Values = dict[str, Any]
_SETTINGS = {
    name: declared
    for name, declared in (Compute.declarations() | Saving.declarations()).items()
    if name in ("output", "report", "device", "threads", "cluster")
}
_ONCE = {"catalog": CatalogOptions, "activity": ActivityOptions}  # analyses of the whole input, and not of each set
_SECTIONS = (*STEPS, *_ONCE, "build", "background", "sweep")


@dataclass(frozen=True)
class Config:
    compute: Values  # where the file says to compute
    report: bool
    summary_only: bool
    output: Path
    build: BuildOptions | None
    background: BackgroundOptions | None
    once: list[tuple[Options, Path]]  # the catalog and the cells' activity, each with its folder
    points: list[Task]  # of the sweep; each may still name many sets


def read_config(path: Path, output: Path | None) -> Config:
    table, base = read_toml(path), path.parent
    of_any_step = {name: declared for step in STEPS.values() for name, declared in _keys(step.options).items()}
    check_keys(table, [*of_any_step, *_SETTINGS, *_SECTIONS, "summary_only"], path)
    sections = {name: convert(table.pop(name), dict, f"{path}, {name}") for name in _SECTIONS if name in table}
    settings = _checked({name: table.pop(name) for name in _SETTINGS if name in table}, _SETTINGS, path)
    places = table, *(sections[step] for step in STEPS if step in sections)  # in any one, it is said of all steps
    summary_only = max(convert(own.pop("summary_only", False), bool, f"{path}, summary_only") for own in places)
    if not sections.keys() - {"sweep"}:
        raise CismoError(f"{path} asks for nothing; add a section such as [motifs] or [modules].")
    if str(settings.get("cluster")).endswith(".toml"):
        settings["cluster"] = str(base / settings["cluster"])
    if output is None and "output" not in settings:
        raise CismoError(f'{path} has no `output = "folder"`; add it, or give -o.')
    output = output or base / settings["output"]
    if "input" not in table and "build" not in sections:
        raise CismoError(f'{path} needs `input = "store or FASTA"`, or a [build] section.')
    store = output / "store.zarr"
    if "input" in table:
        store = base / Path(convert(table.pop("input"), str, f"{path}, input")).expanduser()
    store = store.absolute()

    def of_store(options: Any, inherited: Values) -> Any:
        if options.command not in sections:
            return None
        with _blaming(f"{path}, [{options.command}]"):
            values = _checked(inherited | sections[options.command], _keys(options), "")
            return options(store, **values).with_paths_from(base).checked()

    # A store that is built here records how far its regions run into their genes, so the steps need not be told.
    for_build = {"downstream": table.pop("downstream")} if "downstream" in table and "build" in sections else {}
    if build := of_store(BuildOptions, for_build):
        build = replace(build, maf=[file for pattern in build.maf for file in _expand(Path(pattern))])
    background = of_store(BackgroundOptions, {})
    once, has_one_analysis = [], len(sections.keys() & {*STEPS, *_ONCE}) == 1
    for name in filter(sections.__contains__, _ONCE):
        options = of_store(_ONCE[name], {key: table[key] for key in _keys(_ONCE[name]) if key in table})
        once.append((options, output if has_one_analysis else output / name))
    points = _Steps(path, table, sections, store, output.absolute() / "catalog" / "motifs.meme").points()
    compute = {name: value for name, value in settings.items() if name in Compute.declarations()}
    report = settings.get("report", True)
    return Config(compute, report, summary_only, output, build, background, once, points)


def _keys(options: type[Options]) -> Keys:
    """Where to compute and to save is said once, at the top."""
    declared = options.declarations().items()
    return {name: one for name, one in declared if one.option.changes_result and name not in ("store", "summary_only")}


@contextmanager
def _blaming(origin: object) -> Iterator[None]:
    """A config's keys are keywords, also for a user of the command line."""
    try:
        yield
    except CismoError as error:
        raise CismoError(f"{origin}: {str(error).removeprefix(': ')}") from None


def _checked(values: Values, keys: Keys, origin: object) -> Values:
    check_keys(values, keys, origin)
    with _blaming(origin):
        return {name: keys[name].checked(value) for name, value in values.items()}


def _expand(pattern: Path) -> list[Path]:
    return [pattern] if pattern.exists() else sorted(pattern.parent.glob(pattern.name)) or [pattern]


class _Steps:
    """The analyses of a config. A value comes from [sweep], else from the step's section, else from the top."""

    def __init__(self, path: Path, top: Values, sections: Mapping[str, Values], store: Path, catalog: Path) -> None:
        """`catalog` is where a [catalog] section leaves its motifs."""
        self.path, self.top, self.store = path, top, store
        self.catalog = catalog if "catalog" in sections else None
        self.keys = {step: _keys(STEPS[step].options) for step in STEPS if step in sections}
        self.sections = {step: _checked(sections[step], keys, f"{path}, [{step}]") for step, keys in self.keys.items()}
        of_whole_input = {key for name in _ONCE if name in sections for key in _keys(_ONCE[name])}
        if unused := sorted(top.keys() - {name for keys in self.keys.values() for name in keys} - of_whole_input):
            raise CismoError(f"{path}: no section here uses {unused[0]}; remove it.")
        self.axes = self._axes(sections.get("sweep", {}))
        self._used = of_whole_input  # options as they are written, which have an effect on some task
        self._without_effect: dict[str, str] = {}

    def _axes(self, sweep: Values) -> dict[str, list[Any]]:
        """A key is an option of any step, or `step.option`."""
        origin, flat = f"{self.path}, [sweep]", Values()
        for key, value in sweep.items():
            flat |= {f"{key}.{name}": own for name, own in value.items()} if isinstance(value, dict) else {key: value}
        known = [key for step, keys in self.keys.items() for name in keys for key in (name, f"{step}.{name}")]
        check_keys(flat, known, origin)
        axes = {key: convert(values, list, f"{origin}, {key}") for key, values in flat.items()}
        if empty := [key for key, values in axes.items() if not values]:
            raise CismoError(f"{origin}: {empty[0]} lists no values.")
        return axes

    def points(self) -> list[Task]:
        if not self.keys:
            return []
        points = []
        for values in product(*self.axes.values()):
            point = dict(zip(self.axes, values, strict=True))
            labels = {key: ",".join(map(str, one)) if isinstance(one, list) else one for key, one in point.items()}
            name = "_".join(self._label(key, value) for key, value in labels.items())
            points.append(Task(name, labels, {step: self._options(step, point) for step in self.keys}))
        # An option reaches only the steps and tasks on which it has an effect. One that reaches none is an error.
        for option, reason in self._without_effect.items():
            if option not in self._used:
                raise CismoError(f"{self.path}: {option} has no effect {reason}.")
        return points

    def _options(self, step: str, point: Values) -> SetOptions:
        keys = self.keys[step]
        written = {name: (name, value) for name, value in self.top.items() if name in keys}
        written |= {name: (f"{name} in [{step}]", value) for name, value in self.sections[step].items()}
        for key, value in point.items():
            only, _, name = key.rpartition(".")
            if name in keys and only in ("", step):
                written[name] = f"{key} in [sweep]", value
        values = {"input": self.store} | {name: value for name, (_, value) in written.items()}
        if self.catalog and step != "motifs":  # whose library only gives names
            values["library"] = [self.catalog, *listed(values.get("library"))]
        if "library" in keys and keys["library"].default is MISSING and "library" not in values:
            if self.keys.keys().isdisjoint(["motifs", "find"]):
                raise CismoError(f'{self.path}: [{step}] needs `library = "jaspar:vertebrates"` or a motif file.')
            values["library"] = []  # it gets the new motifs
        with _blaming(self.path):
            options = STEPS[step].options(**values)
            unused = options.unused()
            self._used |= {place for name, (place, _) in written.items() if name not in unused}
            self._without_effect |= {written[name][0]: reason for name, reason in unused.items()}
            if unused:
                options = type(options)(**{name: value for name, value in values.items() if name not in unused})
            return options.checked().with_paths_from(self.path.parent)

    def _label(self, key: str, value: Any) -> str:
        name = key.rpartition(".")[2]
        if any(name in keys and keys[name].option.is_file for keys in self.keys.values()):
            return Path(str(value)).name.partition(".")[0]
        return str(value) if name == "mask" else f"{name}{value}"
