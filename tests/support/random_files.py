"""Seeded contents for the tests that write a file and read it back."""

import random

from tests.support.data import dna, random_matrix

GENOME = {f"chr{n}": dna(random.Random(n), 400) for n in (1, 2)}
ANNOTATIONS = {
    "bed": "{c}\t{s}\t{e}\t{t}\t0\t{d}",
    "genePred": "{t}\t{c}\t{d}\t{s}\t{e}\t{s}\t{e}\t1\t{s},\t{e},\t0\t{g}\tcmpl\tcmpl\t0,",
    "refGene": "585\t{t}\t{c}\t{d}\t{s}\t{e}\t{s}\t{e}\t1\t{s},\t{e},\t0\t{g}\tcmpl\tcmpl\t0,",
    "refFlat": "{g}\t{t}\t{c}\t{d}\t{s}\t{e}\t{s}\t{e}\t1\t{s},\t{e},",
    "gtf": '{c}\tx\texon\t{e}\t{e}\t.\t{d}\t.\tgene_id "id{g}"; transcript_id "{t}"; gene_name "{g}";\n'
    '{c}\tx\texon\t{s1}\t{s1}\t.\t{d}\t.\tgene_id "id{g}"; transcript_id "{t}";',
    "gff3": "{c}\tx\tmRNA\t{s1}\t{e}\t.\t{d}\t.\tID=transcript:{t};Parent=gene:id{g}\n"
    "{c}\tx\tgene\t{s1}\t{e}\t.\t{d}\t.\tID=gene:id{g};Name={g};Note=a%3Bb",
}


def transcripts(rng):
    starts = [rng.randint(0, 350) for _ in range(8)]
    return [
        {
            "t": f"T{n}",
            "g": f"G{n}",
            "c": rng.choice(list(GENOME)),
            "s": s,
            "s1": s + 1,
            "e": s + rng.randint(2, 50),
            "d": rng.choice("+-"),
        }
        for n, s in enumerate(starts)
    ]


def annotation(kind, rng):
    return "".join(ANNOTATIONS[kind].format(**fields) + "\n" for fields in transcripts(rng))


def library(rng):
    return [random_matrix(rng, f"M{n}.1", rng.randint(1, 9)) for n in range(4)]
