from asrbench.scoring.score import Scoring
from asrbench.scoring.transcripts import Utterance


def counts(refs, hyps, language="en", normalizer="auto", keywords=(), **fields):
    said, heard = (
        {f"{n:06}": Utterance(n, text, **fields) for n, text in enumerate(side)}
        for side in (refs, hyps)
    )
    return Scoring(said, normalizer, language, keywords).count(heard)


def count(ref, hyp, *arguments, **options):
    return counts([ref], [hyp], *arguments, **options).iloc[0]
