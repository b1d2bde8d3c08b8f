"""`simulate` and `convert`, which write files and load none of the analyses."""

from pathlib import Path

from cismo.api.public import public
from cismo.io.cache import with_room
from cismo.io.motifs import WRITERS
from cismo.io.output import staged_file, staged_folder
from cismo.methods.job import start
from cismo.methods.simulate import simulated_files, write_simulation
from cismo.options.tools import ConvertOptions, SimulateOptions
from cismo.questions.inputs import open_library


@public(SimulateOptions)
def simulate(options: SimulateOptions) -> Path:
    """Write simulated data, the genes that have planted sites, and those sites. Returns the folder.

    Examples
    --------
    >>> sorted(path.name for path in cismo.simulate("sim", regions=30, length=200).iterdir())
    ['genes.txt', 'run.json', 'truth.tsv', 'upstream.maf.gz']
    """
    with start(options) as job:

        def write() -> None:
            run = {"command": options.command}
            with staged_folder(Path(options.output), options.force, run, simulated_files(options)) as folder:
                write_simulation(folder, options)
                run |= job.record(options, simulated=True)

        with_room(Path(options.output), write)
    return Path(options.output)


@public(ConvertOptions)
def convert(options: ConvertOptions) -> Path:
    """Write a library's matrices in another format. Returns the file.

    Examples
    --------
    >>> cismo.convert("jaspar:fungi", "fungi.meme", to="meme").read_text().splitlines()[0]
    'MEME version 4'
    """
    with start(options) as job:
        text = WRITERS[options.to](open_library(job, options.library))

        def write() -> None:
            with staged_file(Path(options.output), options.force, map(Path, job.inputs)) as path:
                path.write_text(text, encoding="utf-8")

        with_room(Path(options.output), write)
    return Path(options.output)
