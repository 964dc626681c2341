"""Put the `keywords` option into the form that a model takes."""

from collections.abc import Callable, Iterable, Sequence

from asrbench.errors import InputError

# Half of the decoder's 448 positions, less the token that opens a prompt.
_PROMPT_TOKENS = 223


def whisper_prompt(keywords: Sequence[str], count_tokens: Callable[[str], int]) -> str:
    """The keywords as Whisper's prompt. Its runtimes would cut a long one without a word."""
    prompt = " " + ", ".join(keywords)
    if (tokens := count_tokens(prompt)) > _PROMPT_TOKENS:
        raise InputError(
            f"options.keywords take {tokens} tokens, and Whisper's prompt holds {_PROMPT_TOKENS}"
        )
    return prompt


def spelt_for(keywords: Sequence[str], tokens: Iterable[str]) -> list[str]:
    """The keywords in a vocabulary's case. Libraries skip one that the model cannot write."""
    letters = "".join(token for token in tokens if not token.startswith("<"))
    if letters.isupper() or letters.islower():
        keywords = [word.upper() if letters.isupper() else word.lower() for word in keywords]
    for keyword in keywords:
        if lacking := sorted(set("".join(keyword.split())) - set(letters)):
            raise InputError(
                f"options.keywords: the model cannot write {keyword!r}, as it has no token for "
                f"{' '.join(lacking)}"
            )
    return list(keywords)
