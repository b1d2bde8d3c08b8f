"""From a seed to a matrix, whose columns are the letters of the windows that are conserved in excess of chance."""

from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array, N, reverse_complement
from cismo.engine.footprints.windows import EXACT, Windows, seed_columns, seed_letters
from cismo.engine.jit import kernel

ROUNDS = 4
FLOOR = 0.01  # added to each frequency
VARIANT_DOUBT = 1.0  # standard deviations taken off the excess of a letter that the seed lacks
BORROWED_SHARE = 0.2  # of the seed's own excess is taken off too, since a similar word may owe it to other motifs
COLUMN_DOUBT = 5.0  # taken off a column's chi-squared, which has 3 degrees of freedom
COLUMN_COST = 0.12  # bits that an outer column must bring
SPARE_VARIANCE = 3.0  # keeps a few lucky sites from setting the cut-off


@dataclass(frozen=True)
class Profile:
    """A matrix, in the columns of its seed's windows."""

    frequencies: Array  # [column, letter]; the background's outside `span`
    span: slice
    background: Array  # [letter]

    @property
    def matrix(self) -> Array:
        """The frequencies within the span."""
        return self.frequencies[self.span]

    @property
    def ratios(self) -> Array:
        """[column, letter or N]: how much likelier it is in a site than elsewhere."""
        return np.c_[self.frequencies / self.background, np.ones(len(self.frequencies))]

    @property
    def information(self) -> Array:
        """Bits, for each column."""
        return (self.frequencies * np.log2(self.frequencies / self.background)).sum(axis=1)

    def log_odds(self, windows: Windows) -> Array:
        total = np.zeros(len(windows))
        for of_letter, letters in zip(np.log(self.ratios)[self.span], windows.letters.T[self.span], strict=True):
            total += of_letter[letters]
        return total

    def cutoff(self, windows: Windows) -> float:
        """The log odds from which on the windows are most clearly conserved in excess."""
        values, which = np.unique(-self.log_odds(windows), return_inverse=True)
        excess = np.bincount(which, windows.is_conserved - windows.chance).cumsum()
        variance = np.bincount(which, windows.chance * (1 - windows.chance)).cumsum()
        return -float(values[np.argmax(excess / np.sqrt(variance + SPARE_VARIANCE))])


def fit_profiles(seed: str, windows: Windows, background: Array, n_windows: int) -> list[Profile]:
    """The bare seed, then the profile after each round. `n_windows` counts every window of the DNA, on both strands."""
    columns, frequencies = seed_columns(seed), np.tile(background, (windows.letters.shape[1], 1))
    frequencies[columns] = _floored(np.eye(4)[seed_letters(seed)])
    profiles = [Profile(frequencies, slice(columns[0], columns[-1] + 1), background)]
    excess = windows.is_conserved - windows.chance
    prior = max(excess[windows.mismatch == EXACT].sum(), 1) / n_windows
    is_in_seed = np.isin(np.arange(len(frequencies)), columns)
    for _ in range(ROUNDS):
        sums, variances = _tally_excess(
            windows.letters, windows.mismatch, excess, profiles[-1].ratios, prior, is_in_seed
        )
        if seed == reverse_complement(seed):  # each place is two windows
            variances *= 2
        frequencies = _flanking_columns(sums, variances, background)
        frequencies[columns] = _columns_of_seed(seed, sums[columns], variances[columns])
        profiles.append(_trimmed(Profile(_floored(frequencies), slice(0, len(frequencies)), background), columns))
    return profiles


def _floored(frequencies: Array) -> Array:
    return (frequencies + FLOOR) / (1 + 4 * FLOOR)


def _columns_of_seed(seed: str, sums: Array, variances: Array) -> Array:
    is_own = np.eye(4, dtype=bool)[seed_letters(seed)]
    own = np.maximum(sums[is_own], 1e-9)[:, None]
    others = sums - VARIANT_DOUBT * np.sqrt(variances) - BORROWED_SHARE * own
    counts = np.where(is_own, own, np.clip(others, 0, own))  # with more, the matrix could drift to another motif
    return counts / counts.sum(axis=1, keepdims=True)


def _flanking_columns(sums: Array, variances: Array, background: Array) -> Array:
    """Each is drawn towards the background, as far as noise could account for the difference."""
    total = np.maximum(sums.sum(axis=1, keepdims=True), 1e-9)
    noise = np.maximum(variances.sum(axis=1, keepdims=True), 1e-18) * background
    chi_squared = ((sums - total * background) ** 2 / noise).sum(axis=1, keepdims=True)
    trust = 1 - COLUMN_DOUBT / np.maximum(chi_squared, COLUMN_DOUBT)
    counts = np.maximum(sums, 0) + 1e-9 * background
    return trust * counts / counts.sum(axis=1, keepdims=True) + (1 - trust) * background


def _trimmed(profile: Profile, columns: Array) -> Profile:
    """Each end lies where the information, less COLUMN_COST a column, sums highest from the seed's second letter on."""
    gain, first, last = profile.information - COLUMN_COST, columns[1], columns[-2]
    span = slice(first - int(gain[first::-1].cumsum().argmax()), last + int(gain[last:].cumsum().argmax()) + 1)
    frequencies = np.tile(profile.background, (len(gain), 1))
    frequencies[span] = profile.frequencies[span]
    return Profile(frequencies, span, profile.background)


@kernel
def _tally_excess(
    letters: Array, mismatch: Array, excess: Array, ratios: Array, prior: float, is_in_seed: Array
) -> tuple[Array, Array]:
    """[column, letter]: the sum of the windows' excess, and its variance.

    A window weighs its chance of being a site by its other columns, so that no column confirms itself.
    """
    sums, variances = np.zeros((len(ratios), N)), np.zeros((len(ratios), N))
    for window in range(len(letters)):
        odds = prior
        for column in range(len(ratios)):
            odds *= ratios[column, letters[window, column]]
        for column in range(len(ratios)):
            letter = letters[window, column]
            # With a mismatch elsewhere, a window was found only if it has the seed's letter here.
            if letter == N or (is_in_seed[column] and mismatch[window] != EXACT and mismatch[window] != column):
                continue
            weighed = excess[window] * odds / (odds + ratios[column, letter])
            sums[column, letter] += weighed
            variances[column, letter] += weighed**2
    return sums, variances
