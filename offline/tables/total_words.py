"""How reports label their totals. A label is only a hint, as a campaign may be named anything."""

_WORD = """(?:(?:grand|sub|sous|overall|running)[ -]?)?(?:totals?|totaux|totale[nrs]?|totali|totaal
    |totalt|sum|summe|summa|suma|somme|soma|gesamt(?:summe|ergebnis|betrag)?|insgesamt
    |zwischensumme|eindtotaal|i alt|yhteensä|razem|łącznie|ogółem|celkem|spolu|összesen|ukupno
    |toplam|jumlah|tổng(?: cộng)?|итого|итог|всего|усього|всього|σύνολο
    |合計|総計|小計|总计|合计|小计|總計|합계|총계|소계|รวม|الإجمالي|المجموع)""".replace(
    "\n    ", ""
)
_OF_ALL = "g[eé]n[eé]ral[e]?|geral|complessivo|of .*|de[s]? .*|for .*|\\(.*|- .*"

# `Total`, `Total: Search` and `Total of 5 results`, but not `Total Gym`.
TOTAL = rf"(?i)^{_WORD}(?:\s*[:：].*|\s(?:{_OF_ALL}))?$"  # noqa: RUF001
# Also `Search total` and `All`, which are likelier to be names.
LIKE_TOTAL = rf"(?i){TOTAL.removeprefix('(?i)')}|\s{_WORD}:?$|^\(?all\)?$|^all campaigns$"
