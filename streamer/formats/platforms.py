"""The ad platforms: how their visits are tagged, and the channel of each type of campaign."""

import re
from typing import NamedTuple


class Platform(NamedTuple):
    """The usual spelling comes first."""

    sources: tuple[str, ...]
    mediums: tuple[str, ...]


_SEARCH = ("cpc", "ppc", "paid", "paidsearch", "paid_search", "paid-search")
_SOCIAL = ("cpc", "ppc", "paid", "paidsocial", "paid_social", "paid-social")
PLATFORMS = {
    "google": Platform(("google", "adwords", "googleads", "google_ads", "google-ads"), _SEARCH),
    "microsoft": Platform(("bing", "microsoft", "bingads", "microsoft_ads"), _SEARCH),
    "meta": Platform(("facebook", "meta", "fb"), _SOCIAL),
    "tiktok": Platform(("tiktok",), _SOCIAL),
    "linkedin": Platform(("linkedin",), _SOCIAL),
    "campaign_manager": Platform(("cm360", "dfa", "dcm", "dv360", "dbm"), ("display", "cpm")),
}

# Google's and Microsoft's types, as their APIs and their downloads in several languages write them.
_TYPES = {
    "Paid Search": """search searchonly searchnetwork searchandcontent searchcontent
        dynamicsearchads hotel suche suchnetzwerk suchnetzwerknur recherche réseauderecherche
        búsqueda reddebúsqueda pesquisa rededepesquisa ricerca retediricerca zoeken zoeknetwerk
        wyszukiwarka siećwyszukiwania sök arama поиск поисковаясеть 検索 搜索 검색""",
    "Display": """display displayonly displaynetwork audience displaynetzwerk réseaudisplay
        reddedisplay rededisplay redededisplay retedisplay displaynetwerk siećreklamowa görüntülü
        контекстномедийнаясеть кмс ディスプレイ 展示 디스플레이""",
    "Paid Shopping": """shopping smartshopping zakupy produktowa покупки торговая
        ショッピング 购物 쇼핑""",
    "Paid Video": "video vidéo vídeo wideo видео 動画 视频 동영상",
    "Cross-network": """performancemax pmax demandgen discovery smart local app multichannel
        universalapp maximaleperformance performancemaximale máximorendimiento
        máximodesempenho desempenhomáximo maximaleprestaties maksymalnaskuteczność
        maksimumperformans максимальнаяэффективность pmaxキャンペーン 效果最大化 실적최대화
        générationdelademande generacióndedemanda geraçãodedemanda デマンドジェネレーション
        inteligente intelligente application aplicación aplicativo アプリ""",
}
_CHANNELS = {name: channel for channel, names in _TYPES.items() for name in names.split()}


def channel_of_type(campaign_type: str) -> str | None:
    return _CHANNELS.get(re.sub(r"[\W_]", "", campaign_type.lower()))
