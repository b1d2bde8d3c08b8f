"""The control windows that a store of intervals keeps: other DNA of the same chromosomes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from cismo.engine.composition.controls import look_alikes
from cismo.engine.randomness import stream
from cismo.io.genome.chromosomes import Chromosomes
from cismo.io.genome.features import Feature
from cismo.io.genome.sequence import Genome

PER_REGION = 4
FEWEST, MOST = 3000, 40_000
MOST_BASES = 50_000_000
ALIGNED_MARGIN = 50_000  # bases; an alignment may cover little more than the stretch that holds the regions


def control_windows(
    windows: Sequence[Feature], genome: Genome | None, chromosomes: Chromosomes, aligned: bool
) -> list[Feature]:
    """Windows like `windows` in length and anchor that overlap none of them. With a genome, composition matches too."""
    mean_length = max(1, sum(window.end - window.start for window in windows) // len(windows))
    n_controls = min(max(PER_REGION * len(windows), FEWEST), MOST, MOST_BASES // mean_length)
    models = np.resize(stream(0, "control models").permutation(len(windows)), n_controls)
    n_copies = np.bincount(models, minlength=len(windows))
    by_chromosome = defaultdict(list)
    for number, window in enumerate(windows):
        by_chromosome[chromosomes.key(window.chromosome)].append(number)

    controls = []
    for key, numbers in by_chromosome.items():
        spans = np.array([(windows[number].start, windows[number].end) for number in numbers])
        if genome is None:
            letters = np.zeros(spans.max() + ALIGNED_MARGIN, np.uint8)  # unknown yet, so any window will do
        elif key in genome.places:
            letters = genome.letters(key)
        else:
            continue
        spans = np.minimum(spans, len(letters))
        bounds = 0, len(letters)
        if aligned:
            bounds = max(0, int(spans.min()) - ALIGNED_MARGIN), min(len(letters), int(spans.max()) + ALIGNED_MARGIN)
        # Interleaved, so that a crowded chromosome runs out for all regions alike.
        copies = n_copies[numbers] * (spans[:, 0] < spans[:, 1])
        copied = np.nonzero(copies > np.arange(copies.max())[:, None])[1]
        wanted = spans[copied]
        starts = look_alikes(letters, spans, wanted, bounds, stream(0, "control windows", key))
        name = windows[numbers[0]].chromosome
        for start, length, model in sorted(zip(starts.tolist(), np.diff(wanted)[:, 0].tolist(), copied, strict=True)):
            if start >= 0:
                end, anchor = start + length, length - _downstream(windows[numbers[model]], length)
                controls.append(Feature(f"{name}:{start}-{end}", name, start, end, 1, anchor=anchor))
    return controls


def _downstream(window: Feature, length: int) -> int:
    """Once the chromosome's end has cut the window to this length."""
    return replace(window, end=window.start + length).downstream
