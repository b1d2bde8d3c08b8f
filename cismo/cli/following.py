"""The commands that may follow `find`, ready to paste."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from cismo.io.pipes import STANDARD_INPUT
from cismo.options.analyses import FindOptions
from cismo.options.shared import ControlChoice, GeneChoice
from cismo.options.stores import StoreSources


def commands_for_modules(options: FindOptions, motifs: Sequence[str], folder: Path) -> list[str]:
    """They combine these motifs, which `find` saved in `folder`. There are none if an input was a pipe."""
    if any(str(path) in STANDARD_INPUT or path.is_fifo() for path in options.files()):
        return []
    folder = folder.resolve() if folder.name in ("", "..") else folder
    store, commands = options.input or f"{folder}.zarr", []
    choosing = [*GeneChoice.declarations(), "expression", *ControlChoice.declarations()]
    if options.input is None:  # the store that `find` built is in the cache, which may drop it
        commands.append(["build", *_flags(options, StoreSources.declarations()), "-o", store])
    else:
        choosing += ["names", "species", "downstream"]
    library = f"{folder / 'factors.meme'}:{','.join(motifs)}"
    commands.append(["modules", store, *_flags(options, choosing), "--library", library, "-o", f"{folder}-modules"])
    return [shlex.join(["cismo", *map(str, words)]) for words in commands]


def _flags(options: FindOptions, names: Iterable[str]) -> list[object]:
    words: list[object] = []
    for name in filter(options.is_set, names):
        declared, value = options.declarations()[name], getattr(options, name)
        if value is True:
            words.append(declared.flag)
        elif isinstance(value, list | tuple) and not declared.option.repeatable:
            words += [declared.flag, ",".join(value)]
        else:
            words += [
                word for one in (value if declared.option.repeatable else [value]) for word in (declared.flag, one)
            ]
    return words
