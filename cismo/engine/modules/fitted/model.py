"""A grown model: the mean of a few networks, and its terms as people read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cismo.engine.compare import RELATIVES, TWINS, align
from cismo.engine.device import Cpu, Device, blocks
from cismo.engine.dna import Array
from cismo.engine.fixed import exps
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.modules.fitted.inputs import FLOOR, IS_SECOND, KNOTS, PARTNER, Affinities, Feeder, Regions
from cismo.engine.modules.fitted.network import ROWS_ON_CPU, Networks, Reading, Response, outputs_of
from cismo.engine.modules.fitted.seeds import FACINGS, Seed
from cismo.engine.modules.fitted.training import SOFTNESS
from cismo.engine.modules.model import Origin, stretch_in_words
from cismo.engine.modules.trust import correlation
from cismo.engine.scan.sites import best_of_overlapping

SAME_FACTOR = 0.85  # the similarity to its origin with which a matrix keeps that name
MINOR_SHARE, MOST_MAJOR = 0.05, 12  # a minor term's loss is under that share of the largest, or comes after so many


@dataclass(frozen=True)
class FittedTerm:
    """The matrices, or the pairs, that are alike in all networks."""

    matrices: tuple[Matrix, ...]  # as fitted; without a name if they have drifted from their origins
    origins: tuple[Matrix | None, ...]  # on the same strand
    network: int  # where its chief member is
    place: int
    direction: int  # 1 if its sites raise the score, and else -1
    loss: float  # of correlation, when all regions are given its mean
    recurrence: float  # the share of the networks that hold it
    profile: Array  # (strands, knots): the weight of a site, at most 1


@dataclass(frozen=True)
class FittedModel:
    networks: Networks
    anchor: Origin  # that positions count from
    terms: tuple[FittedTerm, ...] = ()  # those that matter most first

    @property
    def span(self) -> tuple[int, int]:
        """The positions that it reads, counted from a region's anchor."""
        return tuple(self.networks.frame.spans[0].tolist())

    @property
    def is_whole(self) -> bool:
        """It may come from a file that someone edited, and kernels check no index."""
        if not self.networks.is_whole or not self.terms:
            return False
        pairs = self.networks.frame.pairs
        return all(
            0 <= term.network < len(pairs)
            and 0 <= term.place < pairs.shape[1]
            and term.profile.shape == (2, KNOTS)
            and len(term.matrices) == len(term.origins)
            and [own.width for own in term.matrices]
            == self.networks.frame.widths[term.network, term.place : term.place + len(term.matrices)].tolist()
            for term in self.terms
        )

    @property
    def stretch(self) -> str:
        return stretch_in_words(self.span[0], self.span[1] - self.span[0], self.anchor)

    def whereabouts(self, term: FittedTerm) -> str:
        """Where its sites weigh at least half of their most."""
        positions = np.linspace(*self.span, 200)
        weights = np.interp(positions, np.linspace(*self.span, KNOTS), term.profile.mean(axis=0))
        first, last = np.round(positions[weights >= weights.max() / 2][[0, -1]] / 5).astype(int) * 5
        text = "anywhere"
        if last - first < 0.9 * np.ptp(positions):
            text = f"mostly {stretch_in_words(first, max(last - first, 5), self.anchor)}"
        forward, reverse = term.profile.sum(axis=1)
        return text + ", as drawn" * int(forward > 2 * reverse) + ", reversed" * int(reverse > 2 * forward)

    @property
    def major_terms(self) -> tuple[FittedTerm, ...]:
        return self.terms[:1] + tuple(t for t in self.terms[1:MOST_MAJOR] if t.loss > MINOR_SHARE * self.terms[0].loss)

    def spacing_of(self, term: FittedTerm) -> tuple[str, tuple[int, int]]:
        """A pair's orientations and distances."""
        _, nearest, farthest, facing, other, _ = self.networks.frame.pairs[term.network, term.place].tolist()
        return FACINGS[facing] + FACINGS[other], (nearest // 2, farthest // 2)

    def scores(self, device: Device, regions: Regions) -> Array:
        """From 0 to 1, as a module's."""
        rows = np.tile(np.arange(len(regions.origins)), (len(self.networks.frame.spans), 1))
        mean = sum(outputs_of(Feeder(device, regions), self.networks.on(device), rows)) / len(rows)
        return 0.5 + 0.5 * mean / (1 + np.abs(mean))

    def sites(self, device: Device, regions: Regions) -> list[Sites]:
        """For each matrix of the major terms, the sites that alone raise it a standard deviation above its mean."""
        batch, found = Feeder(device, regions).batch(np.arange(len(regions.origins))[None]), {}
        for network in {term.network for term in self.major_terms}:
            own = self.networks.take(slice(network, network + 1))
            read = Affinities(device, own.on(device).scanners, batch)
            arrays = read.sites.firsts[:: batch.rows.size], read.sites.places, read.strengths * read.company
            firsts, places, strengths = map(device.get, arrays)
            for term in (term for term in self.major_terms if term.network == network):
                mean, scale = own.frame.means[0, 0, term.place], own.frame.scales[0, 0, term.place]
                least = FLOOR * (exps(mean + 1 / max(scale, 0.1)) - 1)
                for k, matrix in enumerate(term.matrices, term.place):
                    at = firsts[k] + np.flatnonzero(strengths[firsts[k] : firsts[k + 1]] >= least)
                    at = at[best_of_overlapping(places[at] >> 1, strengths[at], matrix.width)]
                    found[matrix] = Sites.at(regions.sequences, places[at] >> 1, places[at] & 1, strengths[at])
        return [found[matrix] for term in self.major_terms for matrix in term.matrices]

    def explained(
        self, seeds: Sequence[Sequence[Seed]], library: Sequence[Matrix], regions: Regions, targets: Array
    ) -> Self:
        """With its terms, as they act in these regions."""
        explainer = _Explainer(self.networks, seeds, regions, targets)
        terms = sorted(map(explainer.term, explainer.groups()), key=lambda term: -term.loss)
        return replace(self, terms=tuple(_named(term, number, library) for number, term in enumerate(terms, 1)))


Member = tuple[int, int]  # a network, and the place of a matrix in it


class _Explainer:
    def __init__(self, networks: Networks, seeds: Sequence[Sequence[Seed]], regions: Regions, targets: Array) -> None:
        self._networks, self._seeds, self._targets = networks, seeds, targets
        rows = np.tile(np.arange(len(targets)), (len(seeds), 1))
        feeder, parts = Feeder(Cpu(), regions), np.array_split(rows, blocks(rows.size, ROWS_ON_CPU), axis=1)
        readings = (Reading(Cpu(), networks, feeder.batch(part)) for part in parts)
        self._inputs, of_words = map(np.hstack, zip(*((own.inputs, own.of_words) for own in readings), strict=True))
        self._response = Response(Cpu(), networks.weights, self._inputs, of_words)
        self._outputs = self._response.outputs[..., 0]
        members = [(n, k) for n, k in np.argwhere(networks.frame.pairs[:, :, IS_SECOND] == 0).tolist()]
        self._sizes = {member: round(float(self._part([member]).var()), 12) + 1e-12 for member in members}

    def _part(self, members: Sequence[Member]) -> Array:
        """What they add to each region's output."""
        part = np.zeros(len(self._targets))
        for network in sorted({network for network, _ in members}):
            part += self._response.gain_from(network, [place for other, place in members if other == network])
        return part / len(self._outputs)

    def _columns(self, network: int, place: int) -> Array:
        return self._networks.weights.log_weights[network, place, : self._networks.frame.widths[network, place]]

    def _places(self, network: int, place: int) -> range:
        return range(place, max(place, self._networks.frame.pairs[network, place, PARTNER]) + 1)

    def groups(self) -> list[list[Member]]:
        """Each with its chief first. A single joins the first chief that it is like, and a pair one of its origins."""
        members = sorted(self._sizes, key=lambda member: -self._sizes[member])
        matrices = [_as_matrix(self._columns(*member)) for member in members]
        is_alike = align(matrices, matrices).similarity >= RELATIVES
        pairs = [{self._seeds[n][k].matrix for k in self._places(n, place)} for n, place in members]
        is_pair, groups = [len(self._places(*member)) > 1 for member in members], dict[int, list[Member]]()
        for k, member in enumerate(members):
            chiefs = (j for j in groups if is_pair[j] == is_pair[k])
            alike = (j for j in chiefs if (pairs[j] == pairs[k] if is_pair[k] else is_alike[j, k]))
            groups.setdefault(next(alike, k), []).append(member)
        return list(groups.values())

    def term(self, members: list[Member]) -> FittedTerm:
        (network, place), part, whole = members[0], self._part(members), self._outputs.mean(axis=0)
        places = self._places(network, place)
        blends = [self._blend(members if len(places) == 1 else [(network, k)]) for k in places]
        values = sum(self._inputs[n, :, k] * self._sizes[n, k] for n, k in members)
        return FittedTerm(
            matrices=tuple(matrix for matrix, _, _ in blends),
            origins=tuple(origin for _, origin, _ in blends),
            network=network,
            place=place,
            direction=-1 if correlation(part, np.asarray(values)) < 0 else 1,
            loss=round(max(0.0, correlation(whole, self._targets) - correlation(whole - part, self._targets)), 6),
            recurrence=len({n for n, _ in members}) / len(self._outputs),
            profile=blends[0][2],
        )

    def _blend(self, members: Sequence[Member]) -> tuple[Matrix, Matrix | None, Array]:
        """Their mean matrix and profile, lined up with the first; and the origin that this matrix is most like."""
        columns = [self._columns(*member) for member in members]
        lined_up, width = align([_as_matrix(columns[0])], list(map(_as_matrix, columns))), len(columns[0])
        shares = np.array([self._sizes.get(member, 1.0) for member in members])
        mean, profile = np.zeros((width, 4)), np.zeros(self._networks.weights.profiles.shape[2:])
        for member, own, share, shift, reverse in zip(
            members, columns, shares / shares.sum(), lined_up.shift[0], lined_up.reverse[0], strict=True
        ):
            step = -1 if reverse else 1
            mean += share * np.pad(own[::step, ::step], ((64, 64), (0, 0)))[64 - shift :][:width]
            profile += share * self._networks.weights.profiles[member][::step]
        matrix, origin = _as_matrix(mean), None
        if origins := [seed for n, k in members if (seed := self._seeds[n][k].matrix)]:
            lined_up = align([matrix], origins)
            origin = origins[nearest := int(lined_up.similarity[0].argmax())]
            origin = replace(origin, counts=origin.counts[::-1, ::-1]) if lined_up.reverse[0, nearest] else origin
        return matrix, origin, exps(profile - profile.max()).round(4)


def _as_matrix(log_weights: Array) -> Matrix:
    """On the scale of a library's: one that has not changed looks like its origin."""
    odds = exps(log_weights / SOFTNESS)
    return Matrix("", "", (100 * odds / odds.sum(axis=1, keepdims=True)).round(2))


def _named(term: FittedTerm, number: int, library: Sequence[Matrix]) -> FittedTerm:
    """A matrix that has drifted loses its origin's name, and has the family of any that it is now like."""
    matrices = []
    for matrix, origin, suffix in zip(term.matrices, term.origins, "ab" if term.origins[1:] else [""], strict=True):
        name = family = ""
        if origin and align([matrix], [origin]).similarity[0, 0] >= SAME_FACTOR:
            name, family = origin.name or origin.id, origin.family
        elif (similarity := align([matrix], library).similarity[0]).max() >= TWINS:
            family = library[similarity.argmax()].family
        matrices.append(Matrix(f"fit{number}{suffix}", name, matrix.counts, family=family))
    return replace(term, matrices=tuple(matrices))
