"""A clip's language, as services spell it."""

from collections.abc import Mapping

from asrbench.data.languages import language_tag, primary_language
from asrbench.errors import InputError


def locale(language: str, own_names: Mapping[str, str] = {}) -> str:
    """Return a language with its region, or its likeliest, for a service that refuses `de`."""
    import langcodes

    region = langcodes.get(language_tag(language)).maximize().territory or ""
    # These services have no es-419, for Latin America, but all have es-US.
    tag = f"{primary_language(language)}-{region if region.isalpha() else 'US'}"
    return own_names.get(tag, tag)


def require_language(model: str, known: str, language: str, instead: str) -> None:
    """Refuse a language that a model would hear as one of those that it knows."""
    if primary_language(language) not in known.split():
        raise InputError(
            f"{model} knows only {', '.join(known.split())}, and the audio is in {language}: "
            f"set `model` to {instead}"
        )
