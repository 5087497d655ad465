"""Currencies' codes, and the symbols that are written in their place."""

_WRITTEN = """
    USD $ US$ U$S, EUR €, GBP £, JPY ¥ ￥ 円 JP¥, CNY ¥ ￥ 元 CN¥, INR ₹ Rs Rs., BRL R$,
    CAD $ C$ CA$, AUD $ A$ AU$, NZD $ NZ$, SGD $ S$, HKD $ HK$, TWD $ NT$, MXN $ MX$, ARS $ AR$,
    CLP $ CL$, COP $ COL$, UYU $ $U, PEN S/ S/., CHF Fr Fr. SFr., SEK kr kr., NOK kr kr.,
    DKK kr kr., ISK kr kr., PLN zł, CZK Kč, HUF Ft, RON lei, BGN лв., TRY ₺ TL, UAH ₴ грн,
    RUB ₽ руб., KZT ₸, ILS ₪, KRW ₩ 원, THB ฿, VND ₫ đ, PHP ₱, IDR Rp, MYR RM, ZAR R, NGN ₦,
    KES KSh, EGP E£, PKR Rs Rs., LKR Rs Rs., BDT ৳, CRC ₡, AED, SAR, QAR, KWD, BHD, OMR, JOD, MAD,
    TND, DZD, GHS, RSD, BOB, PYG, GTQ, HNL, NIO, DOP, MOP, GEL
"""  # noqa: RUF001
SYMBOLS = {code: symbols for code, *symbols in map(str.split, _WRITTEN.split(","))}
WHOLE = ("CLP", "IDR", "ISK", "JPY", "KRW", "PYG", "VND")  # whose prices have no decimals
