"""The names of the months, in the languages that reports are most often downloaded in."""

import re

_NAMES = {
    "jan": "january januar jänner janvier janv enero ene janeiro gennaio gen januari stycznia",
    "feb": "february februar février févr fév febrero fevereiro fev febbraio februari lutego",
    "mar": "march märz mär mrz mars marzo março maart mrt marts marca",
    "apr": "april avril avr abril abr aprile kwietnia",
    "may": "mai mayo maio maggio mag mei maj maja",
    "jun": "june juni juin junio junho giugno giu czerwca",
    "jul": "july juli juillet juil julio julho luglio lug lipca",
    "aug": "august août agosto ago augustus augusti sierpnia",
    "sep": "september sept septembre septiembre setembro set settembre września",
    "oct": "october oktober okt octobre octubre outubro out ottobre ott października",
    "nov": "november novembre noviembre novembro listopada",
    "dec": "december dezember dez décembre déc diciembre dic dezembro dicembre desember grudnia",
}
MONTHS = {name: month for month, names in _NAMES.items() for name in (month, *names.split())}


def date_words(written: str) -> list[str]:
    """`1 de março de 2026` as `1`, `mar` and `2026`."""
    bare = re.sub(r"(?<=\d)(st|nd|rd|th|er|º)\b|\bdel?\b|[年月日년월일]", " ", written.casefold())
    return [MONTHS.get(word, word) for word in re.findall(r"[^\W_]+", bare)]
